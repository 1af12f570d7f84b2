# For Kubernetes 1.34 and 1.35, whose API server needs these flags:
#   --feature-gates=MutatingAdmissionPolicy=true
#   --runtime-config=admissionregistration.k8s.io/v1beta1=true
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
  - ../admission-policy
patches:
  - target:
      kind: MutatingAdmissionPolicy|MutatingAdmissionPolicyBinding
      name: cagraft-(orphaned|own)-.*
    patch: |
      - {op: replace, path: /apiVersion, value: admissionregistration.k8s.io/v1beta1}
