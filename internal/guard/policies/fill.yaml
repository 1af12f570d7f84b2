# Gives a slot that is new, or calls another server, the bundle and the mark that
# the controller would give it a moment later. An InjectionTable says which.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: cagraft-guard-fill
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  paramKind: {apiVersion: cagraft.dev/v1alpha1, kind: InjectionTable}
  matchConstraints:
    resourceRules:
      - apiGroups: [apiextensions.k8s.io, admissionregistration.k8s.io, apiregistration.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions, mutatingwebhookconfigurations, validatingwebhookconfigurations, apiservices]
        operations: [CREATE, UPDATE]
  matchConditions:
    # cagraft's own writes are left alone, since the table lags behind the controller.
    - name: someone-else-changes-a-slot
      expression: >-
        request.options.?fieldManager.orValue('') != 'cagraft' && has(params.spec.rules) &&
        include a-slot-changes.cel
  variables:
    include slots.yaml
    - name: name
      expression: object.metadata.?name.orValue('')
    - name: labels
      expression: object.metadata.?labels.orValue({})
    - name: arriving
      expression: variables.slots.filter(s, variables.stored[?s.name].?server.orValue('') != s.server)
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
    # A server that needs an adopted CA has a bundle of its own. The key of a bundle is the digest for the mark.
    - name: chosen
      expression: >-
        variables.arriving.transformList(i, s, has(variables.winners[i].bundle), {'slot': dyn(s), 'injection': variables.winners[i].name,
          'key': variables.winners[i].?servers[?(s.namespace == '' ? s.server : s.server.split('/')[1] + '.' + s.namespace + '.svc:' + s.port)]
            .orValue(variables.winners[i].bundle)})
    # No certificate is as short as 200 characters. One that the slot brings stays behind the bundle, for the controller
    # to adopt. Its mark then has no digest. Base64 that is joined after padding would fail the request.
    - name: filled
      expression: >-
        variables.chosen.map(c, [string(params.spec.bundles[c.key])].map(bundle, {
          'name': string(c.slot.name), 'path': string(c.slot.path), 'requested': string(c.slot.value),
          'mark': '%s %s installation=%s server=%s%s state=guarded'.format(
            [c.slot.name, c.injection, params.metadata.name, c.slot.server, size(c.slot.value) < 200 ? ' bundle=' + c.key : '']),
          'value': size(c.slot.value) < 200 || bundle.endsWith('=') ? bundle :
            c.slot.value.startsWith(bundle.substring(0, size(bundle) - 4)) ? string(c.slot.value) : bundle + string(c.slot.value)})[0])
    # A target grows by no more than the room that the controller leaves in any but the largest. A webhook that is renamed frees its own.
    - name: present
      expression: "variables.slots.transformMapEntry(i, s, {s.name: true})"
    - name: growth
      expression: >-
        variables.filled.map(f, size(f.value) - size(f.requested)).sum() - variables.versions[1].map(s, !(s.name in variables.present), size(s.value)).sum()
    # The table of an installation that has been removed fills nothing.
    - name: wanted
      expression: >-
        size(variables.filled) > 0 && variables.growth <= (oldObject == null ? 512 : 128) * 1024 && [params.metadata.name.split('.')[0]].all(ns,
        include is-installed.cel
        ) ? variables.filled : []
    include changes.yaml
    - name: isChanged
      expression: "variables.changes.transformMapEntry(i, c, {c.name: true})"
    - name: marks
      expression: >-
        size(variables.changes) == 0 ? variables.annotations[?'cagraft.dev/injected-by'].orValue('') :
        (variables.annotations[?'cagraft.dev/injected-by'].orValue(variables.oldAnnotations[?'cagraft.dev/injected-by'].orValue('')).split('\n')
          .filter(line, line.split(' ')[0] in variables.present && !(line.split(' ')[0] in variables.isChanged)) + variables.changes.map(c, c.mark)).join('\n')
    include annotations.yaml
  mutations:
    include mutation.yaml
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: cagraft-guard-fill
spec:
  policyName: cagraft-guard-fill
  # That of each installation.
  paramRef:
    selector: {}
    parameterNotFoundAction: Allow
