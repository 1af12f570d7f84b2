# Keeps the caBundle of each marked webhook, as long as it calls the same server,
# and gives a new webhook that of its sibling.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: cagraft-guard-webhook
spec:
  # Without the policy, cagraft repairs the bundle a moment later.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
        operations: [UPDATE]
  matchConditions:
    - name: marked-and-not-written-by-cagraft
      expression: >-
        oldObject.metadata.?annotations[?'cagraft.dev/injected-by'].orValue('') != '' &&
        request.options.?fieldManager.orValue('') != 'cagraft'
    - name: a-name-or-client-config-changes
      expression: >-
        object.?webhooks.orValue([]).map(w, [w.name, w.clientConfig]) !=
        oldObject.?webhooks.orValue([]).map(w, [w.name, w.clientConfig])
  variables:
    - name: webhooks
      expression: object.?webhooks.orValue([])
    - name: old
      expression: "oldObject.?webhooks.orValue([]).transformMapEntry(i, w, {w.name: w.clientConfig})"
    - name: addresses
      expression: >-
        variables.webhooks.map(w, w.clientConfig).map(c, has(c.service) ?
        c.service.namespace + '/' + c.service.name : c.?url.orValue('').find('^https://[^/]*'))
    # Only of the webhooks that have a bundle to keep.
    - name: oldAddresses
      expression: >-
        variables.old.transformMap(name, c, has(c.caBundle), has(c.service) ?
        c.service.namespace + '/' + c.service.name : c.?url.orValue('').find('^https://[^/]*'))
    - name: oldMarks
      expression: oldObject.metadata.annotations['cagraft.dev/injected-by']
    - name: requestedMarks
      expression: object.metadata.?annotations[?'cagraft.dev/injected-by'].orValue('')
    # A request that takes cainjector's annotation away also ends the marks that rest on it.
    - name: annotated
      expression: object.metadata.?annotations.orValue({}).exists(key, key.startsWith('cert-manager.io/inject-'))
    # A mark is: webhook, injection, installation=…, and perhaps new=… with the
    # further webhooks on its Service that the injection would select.
    - name: marks
      expression: >-
        variables.oldMarks.split('\n').map(line, variables.annotated || !line.contains(' cert-manager.io/'), line.split(' '))
        .filter(m, m[0] in variables.oldAddresses)
    - name: marked
      expression: variables.marks.map(m, m[0])
    - name: kept
      expression: >-
        variables.webhooks.transformMapEntry(i, w,
        w.name in variables.marked && variables.oldAddresses[w.name] == variables.addresses[i], {w.name: true})
    # For each new webhook, the marks of its siblings. An injection that names
    # it comes first: one that takes all would have the sibling if it ranked higher.
    - name: siblings
      expression: >-
        variables.webhooks.transformList(i, w, w.name in variables.old ? [] :
        variables.marks.filter(m, m.size() == 4 && variables.oldAddresses[m[0]] == variables.addresses[i]))
        .transformList(i, marks,
        marks.filter(m, m[3] != 'new=*' && variables.webhooks[i].name in m[3].substring(4).split(',')) +
        marks.filter(m, m[3] == 'new=*'))
    # For each webhook, the old one whose bundle it is to have, if any.
    - name: sources
      expression: >-
        variables.webhooks.transformList(i, w,
        w.name in variables.kept ? string(w.name) : variables.siblings[i].size() > 0 ? variables.siblings[i][0][0] : '')
    - name: differing
      expression: >-
        variables.sources.transformList(i, source,
        source != '' && variables.webhooks[i].clientConfig.?caBundle != variables.old[source].?caBundle, i)
    # What etcd has left after the request. As text it is larger than as stored, and has its bundles in base64.
    - name: room
      expression: >-
        1528 * 1024 - size(bytes('%s'.format([object]))) +
        variables.webhooks.map(w, size(w.clientConfig.?caBundle.orValue(''))).sum() / 4 -
        (variables.requestedMarks == '' ? size(variables.oldMarks) : 0)
    # What each of those would add, with the mark of a new one.
    - name: growth
      expression: >-
        variables.differing.transformMapEntry(n, i, {i:
        (size(variables.old[variables.sources[i]].caBundle) - size(variables.webhooks[i].clientConfig.?caBundle.orValue(''))) * 3 / 4 +
        (variables.webhooks[i].name in variables.kept ? 0 : size(variables.webhooks[i].name) + size(variables.siblings[i][0].join(' ')))})
    # No deploy is refused for a bundle: new webhooks go without theirs first, and then all.
    - name: allFit
      expression: size(variables.differing) == 0 || variables.differing.map(i, variables.growth[i]).sum() <= variables.room
    - name: differingKept
      expression: variables.differing.filter(i, variables.webhooks[i].name in variables.kept)
    - name: wrong
      expression: >-
        variables.allFit ? variables.differing :
        variables.differingKept.map(i, variables.growth[i]).sum() <= variables.room ? variables.differingKept : []
    - name: newMarks
      expression: >-
        (variables.marks.filter(m, m[0] in variables.kept) +
        variables.siblings.transformList(i, marks, marks.size() > 0 && variables.allFit,
        [string(variables.webhooks[i].name), string(marks[0][1]), string(marks[0][2]), string(marks[0][3])]))
        .map(m, m.join(' ')).join('\n')
    # A request that changes the marks and no bundle is the way out.
    - name: setMarks
      expression: >-
        (variables.wrong.size() > 0 || variables.requestedMarks == variables.oldMarks) &&
        variables.requestedMarks != variables.newMarks
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          variables.wrong.map(i, JSONPatch{op: 'add', path: '/webhooks/' + string(i) + '/clientConfig/caBundle',
          value: variables.old[variables.sources[i]].caBundle}) +
          (!variables.setMarks ? [] :
          variables.newMarks == '' ? [JSONPatch{op: 'remove', path: '/metadata/annotations/cagraft.dev~1injected-by'}] :
          has(object.metadata.annotations) ?
          [JSONPatch{op: 'add', path: '/metadata/annotations/cagraft.dev~1injected-by', value: variables.newMarks}] :
          [JSONPatch{op: 'add', path: '/metadata/annotations', value: {'cagraft.dev/injected-by': variables.newMarks}}])
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: cagraft-guard-webhook
spec:
  policyName: cagraft-guard-webhook
