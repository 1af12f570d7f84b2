# The roles are generated into role.yaml from the markers in the code.

# No create, update or delete: cagraft never makes or replaces a target.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cagraft-targets
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cagraft-targets
subjects:
  - kind: ServiceAccount
    name: cagraft
---
# What cagraft needs in each namespace that has CAInjections.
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
---
# Lets cagraft ask a failing Kustomization to reconcile once it has removed the
# claim that blocked it. Without this, Flux retries at its own interval.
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
