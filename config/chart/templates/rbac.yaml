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
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch, patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [get, list, watch, patch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [get, list, watch, patch]
---
{{ include "cagraft.binding" (list . "ClusterRoleBinding" "ClusterRole" "targets") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-sources
rules:
  - apiGroups: [cagraft.dev]
    resources: [cainjections]
    verbs: [get, list, watch]
  - apiGroups: [cagraft.dev]
    resources: [cainjections/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get, list, watch]
  - apiGroups: [cert-manager.io]
    resources: [certificates]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  {{- if .Values.selfSigned.enabled }}
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, update]
  {{- end }}
---
{{ include "cagraft.binding" (list . (ternary "RoleBinding" "ClusterRoleBinding" .Values.singleNamespace.enabled) "ClusterRole" "sources") }}
{{- if .Values.flux.wakeKustomizations }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-flux
rules:
  - apiGroups: [kustomize.toolkit.fluxcd.io]
    resources: [kustomizations]
    verbs: [get, patch]
---
{{ include "cagraft.binding" (list . "ClusterRoleBinding" "ClusterRole" "flux") }}
{{- end }}
{{- if .Values.leaderElection.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}-leader-election
  namespace: {{ .Release.Namespace | quote }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
{{ include "cagraft.binding" (list . "RoleBinding" "Role" "leader-election") }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-editor
rules:
  - apiGroups: [cagraft.dev]
    resources: [cainjections]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-viewer
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [cagraft.dev]
    resources: [cainjections]
    verbs: [get, list, watch]
