# The controller compares the schemas of a CRD's versions, and lists the lossy pairs
# in the annotation cagraft.dev/conversion. This policy uses only the CEL of 1.30.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cagraft-conversion-check
spec:
  # An error in an expression would be reported as Invalid, which Flux's force answers by deleting the CRD.
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions]
        operations: [UPDATE]
  matchConditions:
    - name: drops-the-conversion
      expression: >-
        oldObject.spec.?conversion.?strategy.orValue('') == 'Webhook' && object.spec.?conversion.?strategy.orValue('') != 'Webhook'
    - name: does-not-accept-a-loss
      expression: object.metadata.?annotations[?'cagraft.dev/allow-lossy-conversion-drop'].orValue('') != 'true'
  variables:
    - name: record
      expression: oldObject.metadata.?annotations[?'cagraft.dev/conversion'].orValue('').split(' ')
    - name: storage
      expression: object.spec.versions.filter(v, v.storage)[0].name
    # The controller has not seen a version that this request adds. Any recorded loss then counts.
    - name: storageIsNew
      expression: "!oldObject.spec.versions.exists(v, v.name == variables.storage)"
    - name: lossy
      expression: >-
        oldObject.status.storedVersions.filter(stored, variables.storageIsNew ?
          variables.record.exists(word, word.startsWith('lossy=' + stored + ':')) :
          'lossy=' + stored + ':' + variables.storage in variables.record)
  validations:
    # Flux's force deletes the CRD after an Invalid, a Conflict, or any message that calls something immutable.
    - reason: Forbidden
      expression: size(variables.lossy) == 0 || 'refuse=false' in variables.record
      messageExpression: >-
        'objects that are stored as ' + variables.lossy[0] + ' would lose fields without the conversion webhook. ' +
        (oldObject.spec.versions.exists(v, v.storage && v.name == variables.storage) ? '' :
          'Deploy a release that stores ' + variables.storage + ' and still has the conversion. ') +
        'Migrate the objects first, by --migrate-storage=' + object.spec.group + ' on the controller or on "cagraft check --fix". ' +
        'To accept the loss, give the new manifest the annotation cagraft.dev/allow-lossy-conversion-drop: "true"'
      message: stored objects would lose fields without the conversion webhook. Migrate them first, by "cagraft check --fix --migrate-storage"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cagraft-conversion-check
spec:
  policyName: cagraft-conversion-check
  validationActions: [Deny]
