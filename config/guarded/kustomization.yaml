# config/default with the guard, for Kubernetes 1.36 and later.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../default
components:
  - ../components/guard
