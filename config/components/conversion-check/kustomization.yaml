# Refuses a commit that drops a CRD's conversion while stored objects need it. For Kubernetes 1.30 and later. guard includes it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - policy.yaml
configurations:
  - names.yaml
