apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - cagraft.dev_cainjections.yaml
  - cagraft.dev_injectiontables.yaml
