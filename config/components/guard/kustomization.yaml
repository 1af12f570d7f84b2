# Has the API server keep each injected bundle, whatever a deploy writes. For
# Kubernetes 1.36 and later. It includes admission-policy, conversion-check and least-privilege, so list none of them beside it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
  - ../admission-policy
  - ../conversion-check
  - ../least-privilege
resources:
  - keep.yaml
  - fill.yaml
patches:
  - target: {kind: Deployment, name: cagraft}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --guard}
