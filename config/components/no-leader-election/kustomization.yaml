# Every replica works, and none needs a Lease.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: cagraft}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --enable-leader-election=false}
  - target: {kind: Role|RoleBinding, name: cagraft-leader-election}
    patch: |
      $patch: delete
      apiVersion: rbac.authorization.k8s.io/v1
      kind: Role
      metadata: {name: cagraft-leader-election}
