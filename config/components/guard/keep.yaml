# Keeps the caBundle of each marked slot for as long as that calls the same server,
# and remembers what the deployer wrote in its place. Each step is linear in the number
# of webhooks, since the API server limits the cost of a policy.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: cagraft-guard-keep
spec:
  # Without the policy, cagraft repairs the bundle a moment later.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - apiGroups: [apiextensions.k8s.io, admissionregistration.k8s.io, apiregistration.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions, mutatingwebhookconfigurations, validatingwebhookconfigurations, apiservices]
        operations: [UPDATE]
  matchConditions:
    - name: marked-and-not-written-by-cagraft
      expression: >-
        oldObject.metadata.?annotations[?'cagraft.dev/injected-by'].orValue('') != '' &&
        request.options.?fieldManager.orValue('') != 'cagraft'
    # An apply that drops its last annotation takes along those that nobody owns.
    - name: a-slot-changes-or-an-apply-prunes-the-marks
      expression: >-
        !has(object.metadata.annotations) &&
        object.metadata.?managedFields.orValue([]).exists(m, m.operation == 'Apply' && m.manager == request.options.?fieldManager.orValue('')) ? true :
        request.kind.kind == 'APIService' ? object.spec != oldObject.spec :
        object.?spec.?conversion != oldObject.?spec.?conversion ||
        object.?webhooks.orValue([]).map(w, [w.name, w.?clientConfig.orValue({})]) !=
        oldObject.?webhooks.orValue([]).map(w, [w.name, w.clientConfig])
  variables:
    - name: manager
      expression: request.options.?fieldManager.orValue('')
    - name: annotations
      expression: object.metadata.?annotations.orValue({})
    # The slots of the request, and those of the stored object. path leads to the caBundle.
    - name: versions
      expression: >-
        [object, oldObject].map(o,
          (has(o.webhooks) ? o.webhooks.transformList(i, w,
            {'name': dyn(w.name), 'path': dyn('/webhooks/' + string(i) + '/clientConfig'), 'config': dyn(w.?clientConfig.orValue({}))}) :
          [request.kind.kind == 'APIService' ?
            {'name': dyn('caBundle'), 'path': dyn('/spec'), 'config': dyn(o.spec)} :
            {'name': dyn('caBundle'), 'path': dyn('/spec/conversion/webhook/clientConfig'), 'config': dyn(o.?spec.?conversion.?webhook.?clientConfig.orValue({}))}])
          .map(s, (has(s.config.service) || has(s.config.url)) && !s.config.?insecureSkipTLSVerify.orValue(false), {
            'name': string(s.name), 'path': string(s.path) + '/caBundle', 'value': string(s.config.?caBundle.orValue('')),
            'server': has(s.config.service) ? string(s.config.service.namespace) + '/' + string(s.config.service.name) : s.config.url.find('^https://[^/]*')}))
    - name: old
      expression: "variables.versions[1].transformMapEntry(i, s, {s.name: s})"
    - name: oldLines
      expression: oldObject.metadata.annotations['cagraft.dev/injected-by'].split('\n')
    # A mark is: slot, injection, installation=…, and for an operator's own bundle deployer=….
    # A request that takes cainjector's annotation away also ends the marks that rest on it.
    - name: annotated
      expression: variables.annotations.exists(key, key.startsWith('cert-manager.io/inject-'))
    - name: marks
      expression: >-
        variables.oldLines.map(line, variables.annotated || !line.contains(' cert-manager.io/'), line.split(' '))
    # Two installations may mark one slot, and every writer keeps such lines side by side.
    - name: markOf
      expression: >-
        variables.marks.transformMapEntry(i, m, m.size() > 2 && (i == 0 || variables.marks[i - 1][0] != m[0]), {m[0]: m})
    - name: marked
      expression: >-
        variables.versions[0].filter(s, s.name in variables.markOf && s.name in variables.old && variables.old[s.name].value != '')
    - name: kept
      expression: >-
        variables.marked.transformMapEntry(i, s, s.server == variables.old[s.name].server, {s.name: true})
    # No certificate is as short as 200 characters. One that is written passes if the slot has
    # moved, or if it is the operator's. A slot that moves to a url is the controller's to judge.
    - name: differing
      expression: >-
        variables.marked.filter(s, s.value != variables.old[s.name].value && (
          size(s.value) < 200 ? s.name in variables.kept || !s.server.startsWith('https://') :
          s.name in variables.kept && variables.markOf[s.name].all(word, !word.startsWith('deployer=') || word == 'deployer=' + variables.manager)))
    # The lines of the kept slots, and those that another policy has just added.
    - name: wasLine
      expression: "variables.oldLines.transformMapEntry(i, line, i == 0 || variables.oldLines[i - 1] != line, {line: true})"
    - name: newMarks
      expression: >-
        (variables.marks.map(m, m[0] in variables.kept, m.join(' ')) +
        variables.annotations[?'cagraft.dev/injected-by'].orValue('').split('\n').filter(line,
          line != '' && !(line in variables.wasLine) && !(line.split(' ')[0] in variables.kept)))
        .join('\n')
    # No deploy is refused for a bundle. As text an object is larger than as stored, where a webhook
    # configuration has its bundles decoded, and the equal schemas of a CRD count once.
    - name: stored
      expression: >-
        size(bytes('%s'.format([
          has(object.spec) && has(object.spec.versions) && object.spec.versions.all(v, v.?schema == object.spec.versions[0].?schema) ?
          dyn([object.metadata, object.spec.conversion, object.spec.versions[0]]) : object])))
    - name: room
      expression: >-
        (has(object.webhooks) ? 1528 * 1024 + variables.versions[0].map(s, size(s.value)).sum() / 4 : 1500 * 1024) - variables.stored -
        variables.differing.map(s, size(variables.old[s.name].value) - size(s.value)).sum() * (has(object.webhooks) ? 3 : 4) / 4 -
        size(variables.newMarks) + size(variables.annotations[?'cagraft.dev/injected-by'].orValue(''))
    - name: undone
      expression: "size(variables.differing) > 0 && variables.room >= 0 ? variables.differing : []"
    # A line of the other annotation is a value, and the slots that the deployer wrote it into.
    - name: wasRemembered
      expression: >-
        variables.annotations[?'cagraft.dev/overridden'].orValue('').split('\n').map(line, line.split(' '))
        .transformMapEntry(i, words, words.transformMapEntry(j, word, j > 0, {word: words[0]}))
    # Only the deployer's value is remembered: that of the manager who owns the slot's address.
    # Only a change is noted, or the deployer would see drift.
    - name: entries
      expression: object.metadata.?managedFields.orValue([]).map(m, m.manager == variables.manager, m.fieldsV1)
    - name: written
      expression: >-
        variables.undone.map(s, {'slot': dyn(s), 'owned': dyn(variables.entries.map(f,
          has(object.webhooks) ? f[?'f:webhooks'][?('k:{"name":"' + s.name + '"}')][?'f:clientConfig'].orValue({}) :
          request.kind.kind == 'APIService' ? f[?'f:spec'].orValue({}) :
          f[?'f:spec'][?'f:conversion'][?'f:webhook'][?'f:clientConfig'].orValue({})))})
        .map(w, w.owned.exists(f, 'f:service' in f || 'f:url' in f), [string(w.slot.name),
          size(w.slot.value) >= 200 ? string(w.slot.value) :
          w.slot.value != '' || variables.wasRemembered[?w.slot.name].orValue('') == 'placeholder' && w.owned.exists(f, 'f:caBundle' in f) ? 'placeholder' : ''])
        .filter(w, w[1] != variables.wasRemembered[?w[0]].orValue(''))
    - name: rewritten
      expression: "variables.written.transformMapEntry(i, w, {w[0]: true})"
    - name: remembered
      expression: variables.written.filter(w, w[1] != '')
    - name: overridden
      expression: >-
        (variables.annotations[?'cagraft.dev/overridden'].orValue('').split('\n')
        .map(line, line.split(' ').transformList(i, word, i == 0 || !(word in variables.rewritten), word))
        .map(words, size(words) > 1, '\n' + words.join(' ')) +
        variables.remembered.transformList(i, w, (i > 0 && variables.remembered[i - 1][1] == w[1] ? '' : '\n' + w[1]) + ' ' + w[0]))
        .join('').trim()
    - name: overriddenFits
      expression: >-
        size(variables.overridden) <= 128 * 1024 &&
        size(variables.overridden) - size(variables.annotations[?'cagraft.dev/overridden'].orValue('')) <= variables.room &&
        size(variables.overridden) + size(variables.newMarks) <= 255 * 1024 -
        variables.annotations.transformList(key, value, !(key in ['cagraft.dev/injected-by', 'cagraft.dev/overridden']), size(key) + size(bytes(value))).sum()
    - name: edits
      expression: >-
        {'injected-by': variables.newMarks, 'overridden':
          size(variables.written) == 0 ? string(variables.annotations[?'cagraft.dev/overridden'].orValue('')) :
          variables.overriddenFits ? variables.overridden : ''}
        .transformMap(key, value, value != variables.annotations[?('cagraft.dev/' + key)].orValue(''), value)
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          variables.undone.map(s, JSONPatch{op: 'add', path: s.path, value: variables.old[s.name].value}) +
          (has(object.metadata.annotations) || size(variables.edits) == 0 ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
          variables.edits.transformList(key, value, value == '' ?
            JSONPatch{op: 'remove', path: '/metadata/annotations/cagraft.dev~1' + key} :
            JSONPatch{op: 'add', path: '/metadata/annotations/cagraft.dev~1' + key, value: value})
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: cagraft-guard-crd
spec:
  policyName: cagraft-guard-keep
  matchResources:
    resourceRules:
      - {apiGroups: [apiextensions.k8s.io], apiVersions: [v1], resources: [customresourcedefinitions], operations: [UPDATE]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: cagraft-guard-webhook
spec:
  policyName: cagraft-guard-keep
  matchResources:
    resourceRules:
      - {apiGroups: [admissionregistration.k8s.io], apiVersions: [v1], resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations], operations: [UPDATE]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: cagraft-guard-apiservice
spec:
  policyName: cagraft-guard-keep
  matchResources:
    resourceRules:
      - {apiGroups: [apiregistration.k8s.io], apiVersions: [v1], resources: [apiservices], operations: [UPDATE]}
