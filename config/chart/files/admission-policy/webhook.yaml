# Drops a webhook that its deployer has removed, and of which only the fields of
# other managers are left.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: cagraft-orphaned-webhook
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
        operations: [UPDATE]
  matchConditions:
    - name: a-webhook-has-no-address
      expression: object.?webhooks.orValue([]).exists(w, !has(w.clientConfig.service) && !has(w.clientConfig.url))
  variables:
    # The webhooks that the writer had applied before this request, and has after it.
    - name: before
      expression: >-
        oldObject.metadata.?managedFields.orValue([])
        .filter(m, m.manager == request.options.?fieldManager.orValue('') && m.operation == 'Apply')
        .map(m, m.fieldsV1[?'f:webhooks'].orValue({}))
    - name: after
      expression: >-
        object.metadata.?managedFields.orValue([])
        .filter(m, m.manager == request.options.?fieldManager.orValue('') && m.operation == 'Apply')
        .map(m, m.fieldsV1[?'f:webhooks'].orValue({}))
    # One that the writer still lists is its own mistake, and is left to be refused.
    - name: orphans
      expression: >-
        object.webhooks.transformList(i, w,
        !has(w.clientConfig.service) && !has(w.clientConfig.url) &&
        variables.before.exists(keys, 'k:{"name":"' + w.name + '"}' in keys) &&
        !variables.after.exists(keys, 'k:{"name":"' + w.name + '"}' in keys),
        i)
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        # Each removal moves the later ones up.
        expression: "variables.orphans.transformList(removed, i, JSONPatch{op: 'remove', path: '/webhooks/' + string(i - removed)})"
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: cagraft-orphaned-webhook
spec:
  policyName: cagraft-orphaned-webhook
