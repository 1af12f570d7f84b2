apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: cagraft-system
labels:
  - pairs:
      app.kubernetes.io/name: cagraft
resources:
  - namespace.yaml
  - ../crd
  - ../rbac
  - ../manager
