# Drops cagraft's annotations from a target whose own would be too large with them.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: cagraft-guard-marks
spec:
  failurePolicy: Ignore
  # The other policies may put marks back after this one.
  reinvocationPolicy: IfNeeded
  matchConstraints:
    resourceRules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions]
        operations: [UPDATE]
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
        operations: [UPDATE]
      - apiGroups: [apiregistration.k8s.io]
        apiVersions: [v1]
        resources: [apiservices]
        operations: [UPDATE]
  matchConditions:
    # Only a policy that matched at first is invoked again, so this leaves room for marks that may come.
    - name: marked-and-near-the-limit
      expression: >-
        oldObject.metadata.?annotations.orValue({}).exists(key, key in ['cagraft.dev/injected-by', 'cagraft.dev/overridden']) &&
        object.metadata.?annotations.orValue({}).transformList(key, value, size(key) + size(bytes(value))).sum() > 128 * 1024 -
        size(oldObject.metadata.annotations[?'cagraft.dev/injected-by'].orValue(''))
  variables:
    - name: annotations
      expression: object.metadata.?annotations.orValue({})
    - name: tooLarge
      expression: variables.annotations.transformList(key, value, size(key) + size(bytes(value))).sum() > 256 * 1024
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          ['injected-by', 'overridden'].map(key, variables.tooLarge && 'cagraft.dev/' + key in variables.annotations,
          JSONPatch{op: 'remove', path: '/metadata/annotations/cagraft.dev~1' + key})
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: cagraft-guard-marks
spec:
  policyName: cagraft-guard-marks
