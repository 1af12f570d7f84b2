{{- if include "cagraft.validatingPolicy" (list . .Values.leastPrivilege) }}
{{- /* The chart knows its ServiceAccount, and the kinds that it adds. */}}
{{- $account := printf "== 'system:serviceaccount:%s:%s'" .Release.Namespace .Release.Name }}
{{- $paths := "" }}
{{- $rules := "" }}
{{- /* For an exact version, kube-controller-manager type-checks the policy, and crashes on some schemas. */}}
{{- range .Values.extraKinds }}
{{- $names := splitList "=" . | first | splitList "/" }}
{{- $path := splitList "=" . | last | trimPrefix "." | splitList "." | initial }}
{{- if gt (len $path) 6 }}
{{- fail (print "the path of " . " is too long for leastPrivilege; turn that off") }}
{{- end }}
{{- $paths = printf "%s'%s/%s': %s, " $paths (first $names) (index $names 2) (toJson $path) }}
{{- $rule := omit (include "cagraft.extraKindRule" . | fromJson) "verbs" | merge (dict "apiVersions" (list "*") "operations" (list "UPDATE")) }}
{{- $rules = printf "%s      - %s\n" $rules (toJson $rule) }}
{{- end }}
{{- with .Values.storageMigration.groups }}
{{- $rule := dict "apiGroups" . "apiVersions" (list "*") "resources" (list "*/*") "operations" (list "UPDATE") }}
{{- $rules = printf "%s      - %s\n" $rules (toJson $rule) }}
{{- end }}
{{- /* A kind that cagraft may not write needs no policy, for which the API server would look up each namespace. */}}
{{- $policy := .Files.Get "files/least-privilege.yaml" }}
{{- if not .Values.configMapTargets.enabled }}{{ $policy = regexReplaceAll ".*resources: \\[configmaps\\].*\n" $policy "" }}{{ end }}
{{- if not (or .Values.secretTargets.enabled .Values.selfSigned.enabled) }}{{ $policy = regexReplaceAll ".*resources: \\[secrets\\].*\n" $policy "" }}{{ end }}
{{ $policy
  | replace ".matches('^system:serviceaccount:[^:]+:.*cagraft')" (print " " $account)
  | replace "{'apiregistration.k8s.io/APIService'" (print "{" $paths "'apiregistration.k8s.io/APIService'")
  | replace "expression: \"[]\"" (print "expression: " (toJson .Values.storageMigration.groups | quote))
  | replace "  matchConditions:\n" (print $rules "  matchConditions:\n")
  | replace "ame: cagraft-" (print "ame: " .Release.Name "-helm-") }}
{{- end }}
