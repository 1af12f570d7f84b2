# RBAC cannot limit a patch to a field, so this policy does. It compares maps key by key,
# which covers the fields of later Kubernetes versions too, and uses only the CEL of 1.30.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cagraft-least-privilege
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [apiextensions.k8s.io, admissionregistration.k8s.io, apiregistration.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions, mutatingwebhookconfigurations, validatingwebhookconfigurations, apiservices]
        operations: [UPDATE]
      - {apiGroups: [apiextensions.k8s.io], apiVersions: [v1], resources: [customresourcedefinitions/status], operations: [UPDATE]}
      - apiGroups: [kustomize.toolkit.fluxcd.io, helm.toolkit.fluxcd.io]
        apiVersions: ["*"]
        resources: [kustomizations, helmreleases]
        operations: [UPDATE]
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [UPDATE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE, UPDATE]}
  matchConditions:
    # The name spares all others the questions to the authorizer. The last one spares those who have every verb.
    - name: is-cagraft
      expression: >-
        request.userInfo.?username.orValue('').matches('^system:serviceaccount:[^:]+:.*cagraft') &&
        authorizer.group('cagraft.dev').resource('least-privilege').check('obey').allowed() &&
        !authorizer.group('cagraft.dev').resource('least-privilege').check('disobey').allowed()
    # cagraft tries the other policies by changes that are not stored.
    - name: is-stored
      expression: "!request.?dryRun.orValue(false)"
  variables:
    - name: kind
      expression: request.kind.kind
    - name: trims
      expression: request.kind.group == 'apiextensions.k8s.io' && request.?subResource.orValue('') == 'status'
    # The chart lists the API groups whose objects are migrated. An empty list stands for any.
    - name: migratedGroups
      expression: "[]"
    # The path to the map that has the caBundle, for each kind that has one slot.
    - name: paths
      expression: >-
        {'apiregistration.k8s.io/APIService': ['spec'], 'apiextensions.k8s.io/CustomResourceDefinition': ['spec', 'conversion', 'webhook', 'clientConfig']}
    - name: path
      expression: "variables.trims ? [] : variables.paths[?(request.kind.group + '/' + variables.kind)].orValue([])"
    - name: old
      expression: "oldObject == null ? object : oldObject"
    - name: oldAnnotations
      expression: variables.old.metadata.?annotations.orValue({})
    - name: isData
      expression: request.kind.group == ''
    - name: isFlux
      expression: request.kind.group.endsWith('.toolkit.fluxcd.io') && variables.kind in ['Kustomization', 'HelmRelease']
    - name: hasWebhooks
      expression: request.kind.group == 'admissionregistration.k8s.io' && variables.kind.endsWith('WebhookConfiguration')
    - name: key
      expression: >-
        !variables.old.?type.orValue('').contains('kubernetes.io/') ? variables.old.metadata.?labels[?'cagraft.dev/inject-key'].orValue('') : ''
    # A Secret for selfSigned has been issued or handed over, or is empty. Only the component self-signed grants the update.
    - name: issues
      expression: >-
        variables.isData && variables.kind == 'Secret' && object.type in ['Opaque', 'kubernetes.io/tls'] &&
        ('cagraft.dev/issued-for' in variables.oldAnnotations ||
          oldObject != null && variables.key == '' && oldObject.?data.orValue({}).all(k, oldObject.data[k] in [dyn(null), dyn(''), dyn('Cg=='), dyn('DQo='), dyn('IA==')])) &&
        authorizer.requestResource.check('update').allowed()
    - name: annotations
      expression: >-
        variables.isFlux ? ['reconcile.fluxcd.io/requestedAt', 'reconcile.fluxcd.io/resetAt'] :
        variables.issues ? ['cagraft.dev/issued-for', 'cagraft.dev/staged-at', 'cagraft.dev/keys'] :
        variables.hasWebhooks || size(variables.path) > 0 ? ['cagraft.dev/injected-by', 'cagraft.dev/overridden', 'cagraft.dev/conversion'] : []
    # Nothing outside the metadata may change in a deployer, or in an object that is migrated.
    - name: body
      expression: >-
        variables.isData ? ['data'] : variables.trims ? ['status'] : variables.hasWebhooks ? ['webhooks'] :
        size(variables.path) > 0 ? [variables.path[0]] : []
    # The maps along the path, in the new object and the old. A path has up to six.
    - name: along
      expression: >-
        [1, 2, 3, 4, 5, 6].filter(n, n <= size(variables.path)).map(n, [object, variables.old].map(o,
          [o[?variables.path[0]]].map(a, n < 2 ? a : a[?variables.path[1]]).map(a, n < 3 ? a : a[?variables.path[2]])
          .map(a, n < 4 ? a : a[?variables.path[3]]).map(a, n < 5 ? a : a[?variables.path[4]]).map(a, n < 6 ? a : a[?variables.path[5]])[0].orValue({})) +
          [dyn([n < size(variables.path) ? variables.path[n] : 'caBundle'])])
    # Each of these is a new map, the old one, and the keys in which the two may differ.
    - name: pairs
      expression: >-
        [[dyn(object), dyn(variables.old), dyn(['metadata'] + variables.body)],
         [dyn(object.metadata), dyn(variables.old.metadata), dyn(['annotations', 'managedFields', 'generation', 'resourceVersion'])],
         [dyn(object.metadata.?annotations.orValue({})), dyn(variables.oldAnnotations), dyn(variables.annotations)]] +
        (variables.isData && !variables.issues ? [[dyn(object.?data.orValue({})), dyn(variables.old.?data.orValue({})), dyn([variables.key])]] : []) +
        (variables.trims ? [[dyn(object.status), dyn(variables.old.status), dyn(['storedVersions'])]] : []) +
        variables.along
    - name: webhooks
      expression: "variables.hasWebhooks ? [object.?webhooks.orValue([]), variables.old.?webhooks.orValue([])] : [[], []]"
    # This CEL has no loop over indexes, so they are made of digits.
    - name: digits
      expression: "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]"
  validations:
    - reason: Forbidden
      message: cagraft may create only the Secret of a selfSigned source
      expression: oldObject != null || variables.issues
    - reason: Forbidden
      message: cagraft may change only a ConfigMap or Secret that has the label cagraft.dev/inject-key, or the Secret of a selfSigned source
      expression: "!variables.isData || variables.issues || variables.key != ''"
    - reason: Forbidden
      message: cagraft may only take old versions out of status.storedVersions, and only for a CRD whose objects it migrates
      expression: >-
        !variables.trims || size(object.status.storedVersions) == 1 && (size(variables.migratedGroups) == 0 || object.spec.group in variables.migratedGroups)
    - reason: Forbidden
      message: cagraft may change only a bundle, its own annotations and managedFields; look for a mutating webhook or policy that changes more
      expression: >-
        variables.pairs.all(p, p[0].all(k, k in p[2] || k in p[1] && p[0][k] == p[1][k]) && p[1].all(k, k in p[2] || k in p[0]))
    - reason: Forbidden
      message: cagraft may change only the caBundle of a webhook; look for a mutating webhook or policy that changes more
      expression: >-
        variables.webhooks[0] == variables.webhooks[1] ||
        [size(variables.webhooks[0])].all(n, n == size(variables.webhooks[1]) && n <= 4096 &&
          variables.digits.all(a, 256 * a >= n || variables.digits.all(b, 256 * a + 16 * b >= n ||
            variables.digits.map(c, 256 * a + 16 * b + c).all(i, i >= n || [[variables.webhooks[0][i], variables.webhooks[1][i]]].all(w,
              size(w[0]) == size(w[1]) && w[0].all(k, k == 'clientConfig' || k in w[1] && w[0][k] == w[1][k]) &&
              w[0].clientConfig.all(k, k == 'caBundle' || k in w[1].clientConfig && w[0].clientConfig[k] == w[1].clientConfig[k]) &&
              w[1].clientConfig.all(k, k == 'caBundle' || k in w[0].clientConfig))))))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cagraft-least-privilege
spec:
  policyName: cagraft-least-privilege
  validationActions: [Deny]
