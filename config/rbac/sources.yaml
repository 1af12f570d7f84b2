# What cagraft needs in each namespace that has CAInjections.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cagraft-sources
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cagraft-sources
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cagraft-sources
subjects:
  - kind: ServiceAccount
    name: cagraft
