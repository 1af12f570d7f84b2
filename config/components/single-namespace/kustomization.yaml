# Serves only the CAInjections of cagraft's own namespace, and reads Secrets and
# ConfigMaps nowhere else. Set the namespace in the overlay that uses this.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: cagraft}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --watch-all-namespaces=false}
  - target: {kind: ClusterRoleBinding, name: cagraft-sources}
    options: {allowKindChange: true}
    patch: |
      - {op: replace, path: /kind, value: RoleBinding}
      - {op: add, path: /metadata/namespace, value: cagraft-system}
