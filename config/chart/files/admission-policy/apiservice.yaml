# Drops the caBundle of an APIService that turns local or insecure.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: cagraft-orphaned-apiservice-bundle
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - apiGroups: [apiregistration.k8s.io]
        apiVersions: [v1]
        resources: [apiservices]
        operations: [UPDATE]
  matchConditions:
    - name: takes-no-bundle
      expression: "!has(object.spec.service) || object.spec.?insecureSkipTLSVerify.orValue(false)"
    - name: bundle-left-from-before
      expression: has(object.spec.caBundle) && object.spec.?caBundle == oldObject.spec.?caBundle
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: "[JSONPatch{op: 'remove', path: '/spec/caBundle'}]"
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: cagraft-orphaned-apiservice-bundle
spec:
  policyName: cagraft-orphaned-apiservice-bundle
