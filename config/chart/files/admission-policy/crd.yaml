# Drops a conversion webhook of which an apply has left nothing but the caBundle.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: cagraft-orphaned-crd-bundle
spec:
  # Without the policy the request is merely rejected, as it would be anyway.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions]
        operations: [UPDATE]
  matchConditions:
    # This is one condition, so that most requests are spared all but its first line.
    # An absent conversionReviewVersions arrives as null.
    - name: only-the-earlier-bundle-is-left
      expression: >-
        object.spec.?conversion.?strategy.orValue('') in ['', 'None'] &&
        object.spec.?conversion.?webhook.?clientConfig.?caBundle.hasValue() &&
        object.spec.?conversion.?webhook.?clientConfig.?caBundle == oldObject.spec.?conversion.?webhook.?clientConfig.?caBundle &&
        object.spec.?conversion.?webhook.?conversionReviewVersions.orValue(dyn(null)) == null &&
        !object.spec.?conversion.?webhook.?clientConfig.?service.hasValue() &&
        !object.spec.?conversion.?webhook.?clientConfig.?url.hasValue()
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          [JSONPatch{op: 'remove', path: '/spec/conversion/webhook'},
          JSONPatch{op: 'add', path: '/spec/conversion/strategy', value: 'None'}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: cagraft-orphaned-crd-bundle
spec:
  policyName: cagraft-orphaned-crd-bundle
