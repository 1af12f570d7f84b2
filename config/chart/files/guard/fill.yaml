# Gives a slot that is new, or calls another server, the bundle and the mark that
# the controller would give it a moment later. An InjectionTable says which.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: cagraft-guard-fill
spec:
  failurePolicy: Ignore
  # The policy that keeps bundles may come after this one, and takes the mark off a slot that has moved.
  reinvocationPolicy: IfNeeded
  paramKind: {apiVersion: cagraft.dev/v1alpha1, kind: InjectionTable}
  matchConstraints:
    resourceRules:
      - apiGroups: [apiextensions.k8s.io, admissionregistration.k8s.io, apiregistration.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions, mutatingwebhookconfigurations, validatingwebhookconfigurations, apiservices]
        operations: [CREATE, UPDATE]
  matchConditions:
    # The table lags behind the controller.
    - name: not-written-by-cagraft
      expression: has(params.spec.rules) && request.options.?fieldManager.orValue('') != 'cagraft'
    - name: a-slot-is-new-or-moves
      expression: >-
        [[object, oldObject].map(o, o == null ? [] :
          (has(o.webhooks) ? o.webhooks.map(w, [dyn(w.name), dyn(w.?clientConfig.orValue({}))]) :
          [[dyn(''), dyn(request.kind.kind == 'APIService' ? o.spec : o.?spec.?conversion.?webhook.?clientConfig.orValue({}))]])
          .map(s, has(s[1].service) || has(s[1].url), [s[0], s[1].?service.orValue(dyn('')), s[1].?url.orValue(dyn('')), s[1].?insecureSkipTLSVerify.orValue(dyn(false))]))]
        .all(slots, size(slots[0]) > 0 && slots[0] != slots[1])
  variables:
    - name: name
      expression: object.metadata.?name.orValue('')
    - name: labels
      expression: object.metadata.?labels.orValue({})
    - name: annotations
      expression: object.metadata.?annotations.orValue({})
    # The slots of the request, and those of the stored object. path leads to the caBundle.
    - name: versions
      expression: >-
        [object, oldObject].map(o, o == null ? [] :
          (has(o.webhooks) ? o.webhooks.transformList(i, w,
            {'name': dyn(w.name), 'path': dyn('/webhooks/' + string(i) + '/clientConfig'), 'config': dyn(w.?clientConfig.orValue({}))}) :
          [request.kind.kind == 'APIService' ?
            {'name': dyn('caBundle'), 'path': dyn('/spec'), 'config': dyn(o.spec)} :
            {'name': dyn('caBundle'), 'path': dyn('/spec/conversion/webhook/clientConfig'), 'config': dyn(o.?spec.?conversion.?webhook.?clientConfig.orValue({}))}])
          .map(s, (has(s.config.service) || has(s.config.url)) && !s.config.?insecureSkipTLSVerify.orValue(false), {
            'name': string(s.name), 'path': string(s.path) + '/caBundle', 'value': string(s.config.?caBundle.orValue('')),
            'server': has(s.config.service) ? string(s.config.service.namespace) + '/' + string(s.config.service.name) : s.config.url.find('^https://[^/]*'),
            'namespace': string(s.config.?service.?namespace.orValue('')),
            'address': has(s.config.service) ?
              string(s.config.service.name) + '.' + string(s.config.service.namespace) + '.svc:' + string(s.config.service.port) :
              s.config.url.find('^https://[^/]*').replace('https://', '').lowerAscii()}))
    - name: old
      expression: "variables.versions[1].transformMapEntry(i, s, {s.name: s})"
    - name: arriving
      expression: variables.versions[0].filter(s, variables.old[?s.name].?server.orValue('') != s.server)
    # The access rule is in the keys that are looked up. For any slot: those of the trusted namespaces, of the
    # namespaces that the target allows, and of cainjector's annotation. For each: those of its Service's namespace.
    - name: allowed
      expression: "['*'] + variables.annotations[?'cagraft.dev/allowed-namespaces'].orValue('').split(',').map(n, n.trim())"
    - name: annotation
      expression: >-
        (['inject-ca-from-secret', 'inject-ca-from', 'inject-apiserver-ca'].map(key, 'cert-manager.io/' + key)
        .map(key, key in variables.annotations, key + '=' + string(variables.annotations[key])) + [''])[0]
    - name: keys
      expression: >-
        [variables.allowed.map(n, 'name ' + n + '/' + string(variables.name)) + variables.allowed.map(n, 'other ' + n) + ['annotation ' + variables.annotation]] +
        variables.arriving.map(s, s.namespace in ['', '*'] || s.server == 'default/kubernetes' ? [] :
          ['service ' + s.server, 'name ' + s.namespace + '/' + string(variables.name), 'other ' + s.namespace])
    - name: rules
      expression: >-
        variables.keys.map(keys, keys.map(key, params.spec.rules[?key].orValue([])).flatten().filter(r,
          r.?kind.orValue(request.kind.kind) == request.kind.kind && (!has(r.name) || variables.name.matches(r.name)) &&
          r.?labels.orValue([]).all(l,
            (l.key in variables.labels && (!has(l.values) || variables.labels[l.key] in l.values)) == (l.operator in ['In', 'Exists']))))
    - name: winners
      expression: >-
        variables.arriving.transformList(i, s, (variables.rules[0] + variables.rules[i + 1])
          .map(r, !has(r.webhooks) || has(object.webhooks) && s.name in r.webhooks, int(r.injection)))
        .map(ranks, size(ranks) == 0 ? dyn({}) : params.spec.injections[ranks.min()])
    # No certificate is as short as 200 characters. One that the slot brings stays behind the bundle, for the controller
    # to adopt. Further newlines fill the bundle's last group of base64, so that the two can be joined.
    - name: filled
      expression: >-
        variables.arriving.transformList(i, s, has(variables.winners[i].bundle), {'slot': dyn(s), 'injection': dyn(variables.winners[i].name),
          'bundle': params.spec.bundles[variables.winners[i].?servers[?s.address].orValue(variables.winners[i].?servers[?(s.address + ':443')].orValue(variables.winners[i].bundle))]})
        .map(f, {
          'name': string(f.slot.name), 'path': string(f.slot.path), 'requested': string(f.slot.value),
          'mark': string(f.slot.name) + ' ' + string(f.injection) + ' installation=' + string(params.metadata.name),
          'value': size(f.slot.value) < 200 ? string(f.bundle) :
            f.slot.value.startsWith(f.bundle.substring(0, size(f.bundle) - 4)) ? string(f.slot.value) :
            f.bundle.replace('Cg==', 'CgoK').replace('LQo=', 'LQoK') + string(f.slot.value)})
    - name: isFilled
      expression: "variables.filled.transformMapEntry(i, f, {f.name: true})"
    - name: marks
      expression: >-
        (variables.annotations[?'cagraft.dev/injected-by'].orValue('').split('\n').filter(line, line != '' && !(line.split(' ')[0] in variables.isFilled)) +
        variables.filled.map(f, f.mark)).join('\n')
    # A line of the other annotation is a value, and the slots that the deployer wrote it into.
    - name: remembered
      expression: >-
        variables.filled.map(f, !(f.requested in ['', f.value, variables.old[?f.name].?value.orValue('')]),
          [f.name, size(f.requested) < 200 ? 'placeholder' : f.requested])
    - name: rewritten
      expression: "variables.remembered.transformMapEntry(i, w, {w[0]: true})"
    - name: overridden
      expression: >-
        (variables.annotations[?'cagraft.dev/overridden'].orValue('').split('\n')
        .map(line, line.split(' ').transformList(i, word, i == 0 || !(word in variables.rewritten), word))
        .map(words, size(words) > 1, '\n' + words.join(' ')) +
        variables.remembered.transformList(i, w, (i > 0 && variables.remembered[i - 1][1] == w[1] ? '' : '\n' + w[1]) + ' ' + w[0]))
        .join('').trim()
    # No deploy is refused for a bundle, and those that are to be kept come first. As text an object is larger
    # than as stored, where a webhook configuration has its bundles decoded, and the equal schemas of a CRD count once.
    - name: stored
      expression: >-
        size(bytes('%s'.format([
          has(object.spec) && has(object.spec.versions) && object.spec.versions.all(v, v.?schema == object.spec.versions[0].?schema) ?
          dyn([object.metadata, object.spec.conversion, object.spec.versions[0]]) : object])))
    - name: growth
      expression: >-
        variables.filled.map(f, size(f.value) - size(f.requested)).sum() +
        variables.versions[0].map(s, !(s.name in variables.isFilled), [0, size(variables.old[?s.name].?value.orValue('')) - size(s.value)].max()).sum()
    - name: fits
      expression: >-
        variables.stored + size(variables.marks) + size(variables.overridden) + variables.growth -
        (has(object.webhooks) ? (variables.growth + variables.versions[0].map(s, size(s.value)).sum()) / 4 : 0) <= 1500 * 1024
    - name: annotationsFit
      expression: >-
        size(variables.overridden) <= 128 * 1024 && size(variables.overridden) + size(variables.marks) <= 240 * 1024 -
        variables.annotations.transformList(key, value, !(key in ['cagraft.dev/injected-by', 'cagraft.dev/overridden']), size(key) + size(bytes(value))).sum()
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          size(variables.filled) == 0 || !variables.fits ? [] :
          variables.filled.map(f, JSONPatch{op: 'add', path: f.path, value: f.value}) +
          (!variables.annotationsFit ? [] :
            (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
            {'injected-by': variables.marks, 'overridden': variables.overridden}.transformList(key, value, value != '',
              JSONPatch{op: 'add', path: '/metadata/annotations/cagraft.dev~1' + key, value: value}))
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: cagraft-guard-fill
spec:
  policyName: cagraft-guard-fill
  # That of each installation, as any guard keeps each marked slot.
  paramRef:
    selector: {matchExpressions: [{key: cagraft.dev/ledger, operator: DoesNotExist}]}
    parameterNotFoundAction: Allow
