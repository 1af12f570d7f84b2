# For Kubernetes 1.36 and later. On 1.34 and 1.35, use admission-policy-v1beta1.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - crd.yaml
  - apiservice.yaml
  - webhook.yaml
  - claim.yaml
configurations:
  - names.yaml
