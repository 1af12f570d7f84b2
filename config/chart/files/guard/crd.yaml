# Keeps the caBundle of a marked CRD, as long as its conversion webhook calls the same server.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: cagraft-guard-crd
spec:
  # Without the policy, cagraft repairs the bundle a moment later.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions]
        operations: [UPDATE]
  matchConditions:
    - name: marked-and-not-written-by-cagraft
      expression: >-
        oldObject.metadata.?annotations[?'cagraft.dev/injected-by'].orValue('') != '' &&
        request.options.?fieldManager.orValue('') != 'cagraft'
    - name: the-conversion-changes
      expression: object.spec.?conversion != oldObject.spec.?conversion
  variables:
    - name: config
      expression: object.spec.?conversion.?webhook.?clientConfig.orValue({})
    - name: old
      expression: oldObject.spec.?conversion.?webhook.?clientConfig.orValue({})
    - name: addresses
      expression: >-
        [variables.config, variables.old].map(c, has(c.service) ?
        c.service.namespace + '/' + c.service.name : c.?url.orValue('').find('^https://[^/]*'))
    - name: oldMarks
      expression: oldObject.metadata.annotations['cagraft.dev/injected-by']
    # A request that takes cainjector's annotation away also ends the marks that rest on it.
    - name: annotated
      expression: object.metadata.?annotations.orValue({}).exists(key, key.startsWith('cert-manager.io/inject-'))
    - name: kept
      expression: >-
        has(variables.old.caBundle) && variables.addresses[0] == variables.addresses[1] &&
        (variables.annotated || !variables.oldMarks.contains(' cert-manager.io/'))
    # No deploy is refused for a bundle. As text a CRD is larger than as stored, where equal schemas count once.
    - name: fits
      expression: >-
        size(bytes('%s'.format([object]))) + size(variables.old.caBundle) - size(variables.config.?caBundle.orValue('')) <= 1528 * 1024 ||
        object.spec.versions.all(v, v.?schema == object.spec.versions[0].?schema) &&
        size(bytes('%s'.format([[object.metadata, object.spec.versions[0]]]))) + size(variables.old.caBundle) <= 1500 * 1024
    - name: requestedMarks
      expression: object.metadata.?annotations[?'cagraft.dev/injected-by'].orValue('')
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        # The mark goes with the address, and comes back with the bundle.
        expression: >-
          !variables.kept ? (variables.requestedMarks == '' ? [] :
          [JSONPatch{op: 'remove', path: '/metadata/annotations/cagraft.dev~1injected-by'}]) :
          variables.config.?caBundle == variables.old.?caBundle || !variables.fits ? [] :
          [JSONPatch{op: 'add', path: '/spec/conversion/webhook/clientConfig/caBundle', value: variables.old.caBundle},
          has(object.metadata.annotations) ?
          JSONPatch{op: 'add', path: '/metadata/annotations/cagraft.dev~1injected-by', value: variables.oldMarks} :
          JSONPatch{op: 'add', path: '/metadata/annotations', value: {'cagraft.dev/injected-by': variables.oldMarks}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: cagraft-guard-crd
spec:
  policyName: cagraft-guard-crd
