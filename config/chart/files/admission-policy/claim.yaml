# Drops cagraft's claim in the request that makes it, so that there is no window
# in which it could block an upgrade.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: cagraft-own-claim
spec:
  # Without the policy, cagraft releases the claim by a second request.
  failurePolicy: Ignore
  reinvocationPolicy: Never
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
    - name: written-by-cagraft
      expression: >-
        request.options.?fieldManager.orValue('') == 'cagraft' &&
        object.metadata.?managedFields.orValue([]).exists(m, m.manager == 'cagraft')
  variables:
    # The first apply to an object without managedFields gives all else to a further entry.
    - name: entries
      expression: >-
        object.metadata.managedFields.transformList(i, m,
        m.manager == 'cagraft' || m.manager == 'before-first-apply' && !has(oldObject.metadata.managedFields),
        i)
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        # Each removal moves the later ones up.
        expression: "variables.entries.transformList(removed, i, JSONPatch{op: 'remove', path: '/metadata/managedFields/' + string(i - removed)})"
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: cagraft-own-claim
spec:
  policyName: cagraft-own-claim
