# Lets cagraft ask a failing Kustomization to reconcile once it has removed the
# claim that blocked it. Without this role, Flux retries at its own interval.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cagraft-flux
rules:
  - apiGroups: [kustomize.toolkit.fluxcd.io]
    resources: [kustomizations]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cagraft-flux
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cagraft-flux
subjects:
  - kind: ServiceAccount
    name: cagraft
