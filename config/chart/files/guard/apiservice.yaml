# Keeps the caBundle of a marked APIService, as long as it verifies the same Service.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: cagraft-guard-apiservice
spec:
  # Without the policy, cagraft repairs the bundle a moment later.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - apiGroups: [apiregistration.k8s.io]
        apiVersions: [v1]
        resources: [apiservices]
        operations: [UPDATE]
  matchConditions:
    - name: marked-and-not-written-by-cagraft
      expression: >-
        oldObject.metadata.?annotations[?'cagraft.dev/injected-by'].orValue('') != '' &&
        request.options.?fieldManager.orValue('') != 'cagraft'
    - name: the-spec-changes
      expression: object.spec != oldObject.spec
  variables:
    - name: config
      expression: object.spec
    - name: old
      expression: oldObject.spec
    - name: oldMarks
      expression: oldObject.metadata.annotations['cagraft.dev/injected-by']
    # A request that takes cainjector's annotation away also ends the marks that rest on it.
    - name: annotated
      expression: object.metadata.?annotations.orValue({}).exists(key, key.startsWith('cert-manager.io/inject-'))
    - name: kept
      expression: >-
        has(variables.old.caBundle) && !variables.config.?insecureSkipTLSVerify.orValue(false) &&
        variables.config.?service.?namespace == variables.old.?service.?namespace &&
        variables.config.?service.?name == variables.old.?service.?name &&
        (variables.annotated || !variables.oldMarks.contains(' cert-manager.io/'))
    - name: requestedMarks
      expression: object.metadata.?annotations[?'cagraft.dev/injected-by'].orValue('')
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        # The mark goes with the address, and comes back with the bundle.
        expression: >-
          !variables.kept ? (variables.requestedMarks == '' ? [] :
          [JSONPatch{op: 'remove', path: '/metadata/annotations/cagraft.dev~1injected-by'}]) :
          variables.config.?caBundle == variables.old.?caBundle ? [] :
          [JSONPatch{op: 'add', path: '/spec/caBundle', value: variables.old.caBundle},
          has(object.metadata.annotations) ?
          JSONPatch{op: 'add', path: '/metadata/annotations/cagraft.dev~1injected-by', value: variables.oldMarks} :
          JSONPatch{op: 'add', path: '/metadata/annotations', value: {'cagraft.dev/injected-by': variables.oldMarks}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: cagraft-guard-apiservice
spec:
  policyName: cagraft-guard-apiservice
