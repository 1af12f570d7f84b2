# Limits what cagraft's token can change to what cagraft changes. For Kubernetes 1.30 and later. guard includes it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - policy.yaml
configurations:
  - names.yaml
patches:
  # This verb grants nothing. The policy knows the ServiceAccount by it, in whatever namespace an overlay puts that.
  - target: {kind: ClusterRole, name: cagraft-targets}
    patch: |
      - {op: add, path: /rules/-, value: {apiGroups: [cagraft.dev], resources: [least-privilege], verbs: [obey]}}
