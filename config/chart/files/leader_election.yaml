# No resourceNames: create cannot be limited by name, and each installation has a Lease of its own.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: cagraft-leader-election
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cagraft-leader-election
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: cagraft-leader-election
subjects:
  - kind: ServiceAccount
    name: cagraft
