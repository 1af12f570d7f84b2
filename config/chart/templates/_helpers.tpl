{{- define "cagraft.selector" -}}
app.kubernetes.io/name: cagraft
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes (list $ labels), and adds the selector's, which they cannot replace. */}}
{{- define "cagraft.labels" -}}
{{ merge (include "cagraft.selector" (index . 0) | fromYaml) (index . 1 | default dict) | toYaml }}
{{- end }}

{{/* Takes an entry of extraKinds, and gives its rule. The plural is guessed as cagraft guesses it. */}}
{{- define "cagraft.extraKindRule" -}}
{{- $names := splitList "=" . | first | splitList "/" -}}
{{- $plural := print (regexReplaceAll "y$" (regexReplaceAll "s$" (lower (index $names 2)) "se") "ie") "s" -}}
{{- if eq (len $names) 4 }}{{ $plural = last $names }}{{ end -}}
{{ dict "apiGroups" (list (first $names)) "resources" (list $plural) "verbs" (list "get" "list" "patch" "watch") | toJson }}
{{- end }}

{{/* Takes (list $ bindingKind roleKind suffix), and binds that role to the ServiceAccount. */}}
{{- define "cagraft.binding" -}}
{{- $release := (index . 0).Release -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ index . 1 }}
metadata:
  name: {{ $release.Name }}-{{ index . 3 }}
  {{- if eq (index . 1) "RoleBinding" }}
  namespace: {{ $release.Namespace | quote }}
  {{- end }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ index . 2 }}
  name: {{ $release.Name }}-{{ index . 3 }}
subjects:
  - kind: ServiceAccount
    name: {{ $release.Name | quote }}
    namespace: {{ $release.Namespace | quote }}
{{- end }}

{{/* Takes (list $ suffix), and gives the rules of that role in config/rbac. */}}
{{- define "cagraft.rules" -}}
{{- $root := index . 0 -}}
{{- $name := print "cagraft-" (index . 1) -}}
{{- range $file := list "role" "leader_election" "users" }}
{{- range $root.Files.Get (printf "files/%s.yaml" $file) | splitList "---" }}
{{- $role := fromYaml . }}
{{- if and $role.rules (eq (dig "metadata" "name" "" $role) $name) }}{{ toYaml $role.rules }}{{ end }}
{{- end }}
{{- end }}
{{- end }}

{{/* Is not empty if the guard is on. */}}
{{- define "cagraft.guard" -}}
{{- $enabled := toString .Values.guard.enabled -}}
{{- if or (eq $enabled "true") (and (eq $enabled "auto") (.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy")) }}on{{ end }}
{{- end }}

{{/* Takes (list $ values), and is not empty if the validating admission policy with those values is on. */}}
{{- define "cagraft.validatingPolicy" -}}
{{- $root := index . 0 -}}
{{- $enabled := toString (index . 1).enabled -}}
{{- $possible := or (include "cagraft.guard" $root) ($root.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy") -}}
{{- if or (eq $enabled "true") (and (eq $enabled "auto") $possible) }}on{{ end }}
{{- end }}
