# Lets cagraft write Secrets, which the selfSigned source needs.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: ClusterRole, name: cagraft-sources}
    path: secrets.yaml
