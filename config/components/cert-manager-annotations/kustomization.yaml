# Serves the targets that have one of cainjector's annotations. Turn cainjector off once this runs.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: cagraft}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --cert-manager-annotations}
