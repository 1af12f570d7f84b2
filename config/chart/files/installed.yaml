# This grants nothing, since no such resource or ServiceAccount exists. The guard asks the authorizer
# about it, and so passes over the marks and the table of an installation that has been removed.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: cagraft-installed
rules:
  - apiGroups: [cagraft.dev]
    resources: [guard]
    verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cagraft-installed
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: cagraft-installed
subjects:
  - kind: ServiceAccount
    name: injection-guard
