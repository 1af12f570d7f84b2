# Lets a CAInjection write its bundle into Secrets that have the label cagraft.dev/inject-key.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: cagraft}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --secret-targets}
  - target: {kind: ClusterRole, name: cagraft-sources}
    patch: |
      - {op: add, path: /rules/-, value: {apiGroups: [""], resources: [secrets], verbs: [patch]}}
