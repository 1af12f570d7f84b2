# A wrong CA disables a webhook, so an administrator binds this role. It is not
# aggregated into edit or admin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cagraft-editor
rules:
  - apiGroups: [cagraft.dev]
    resources: [cainjections]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cagraft-viewer
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [cagraft.dev]
    resources: [cainjections, injectiontables]
    verbs: [get, list, watch]
