# Lets cagraft trim the status.storedVersions of a CRD. For each API group, the overlay adds
# --migrate-storage=GROUP, and the permission to get, list and patch the objects of that group.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: ClusterRole, name: cagraft-targets}
    patch: |
      - {op: add, path: /rules/-, value: {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions/status], verbs: [patch]}}
