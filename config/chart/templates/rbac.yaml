apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-targets
rules: {{- include "cagraft.rules" (list . "targets") | nindent 2 }}
  {{- if include "cagraft.validatingPolicy" (list . .Values.leastPrivilege) }}
  - {apiGroups: [cagraft.dev], resources: [least-privilege], verbs: [obey]}
  {{- end }}
  {{- with .Values.storageMigration.groups }}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions/status], verbs: [patch]}
  - {apiGroups: {{ toJson . }}, resources: ["*"], verbs: [get, list, patch]}
  {{- end }}
  {{- range .Values.extraKinds }}
  - {{ include "cagraft.extraKindRule" . }}
  {{- end }}
---
{{ include "cagraft.binding" (list . "ClusterRoleBinding" "ClusterRole" "targets") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-sources
rules: {{- include "cagraft.rules" (list . "sources") | nindent 2 }}
  {{- if .Values.selfSigned.enabled }}
  {{- range .Files.Get "files/secrets.yaml" | fromYamlArray }}
  - {{ toJson .value }}
  {{- end }}
  {{- end }}
  {{- if .Values.configMapTargets.enabled }}
  - {apiGroups: [""], resources: [configmaps], verbs: [patch]}
  {{- end }}
  {{- if .Values.secretTargets.enabled }}
  - {apiGroups: [""], resources: [secrets], verbs: [patch]}
  {{- end }}
---
{{ include "cagraft.binding" (list . (ternary "RoleBinding" "ClusterRoleBinding" .Values.singleNamespace.enabled) "ClusterRole" "sources") }}
{{- if .Values.flux.wakeKustomizations }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-flux
rules: {{- include "cagraft.rules" (list . "flux") | nindent 2 }}
---
{{ include "cagraft.binding" (list . "ClusterRoleBinding" "ClusterRole" "flux") }}
{{- end }}
---
{{ .Files.Get "files/installed.yaml" | replace "name: cagraft-installed" (print "name: " .Release.Name "-installed")
  | replace "metadata:" (print "metadata:\n  namespace: " (quote .Release.Namespace)) }}
{{- if .Values.leaderElection.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}-leader-election
  namespace: {{ .Release.Namespace | quote }}
rules: {{- include "cagraft.rules" (list . "leader-election") | nindent 2 }}
---
{{ include "cagraft.binding" (list . "RoleBinding" "Role" "leader-election") }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-editor
rules: {{- include "cagraft.rules" (list . "editor") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-viewer
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules: {{- include "cagraft.rules" (list . "viewer") | nindent 2 }}
