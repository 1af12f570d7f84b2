# Keeps the caBundle of each guarded slot. It only puts back what is stored, so it needs no parameter.
# Each step is linear in the number of webhooks, since the API server limits the cost of a policy.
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
    # This is one condition, since the API server evaluates all of a policy's conditions even if the first is false.
    - name: someone-else-changes-a-marked-target
      expression: >-
        request.options.?fieldManager.orValue('') != 'cagraft' &&
        oldObject.metadata.?annotations[?'cagraft.dev/injected-by'].orValue('') != '' && (
        object.metadata.?annotations != oldObject.metadata.?annotations ||
        include a-slot-changes.cel
        )
  variables:
    include slots.yaml
    - name: lines
      expression: variables.oldAnnotations['cagraft.dev/injected-by'].split('\n').map(line, line.split(' ')).filter(words, size(words) > 2)
    - name: markOf
      expression: "variables.lines.transformMapEntry(i, words, i == 0 || variables.lines[i - 1][0] != words[0], {words[0]: words})"
    # A request that takes cainjector's annotation away ends the marks that rest on it.
    - name: annotated
      expression: variables.annotations.exists(key, key.startsWith('cert-manager.io/inject-'))
    # The slots whose bundle the request changes, each with the stored one and the words of its mark.
    - name: guarded
      expression: >-
        variables.slots.filter(s, s.name in variables.markOf && !(variables.stored[?s.name].?value.orValue('') in ['', s.value]))
        .map(s, {'slot': dyn(s), 'old': dyn(variables.stored[s.name]), 'mark': dyn(variables.markOf[s.name])})
        .filter(g, (variables.annotated || !g.mark[1].startsWith('cert-manager.io/')) && g.mark.all(word,
          (!word.startsWith('state=') || word == 'state=guarded') && (!word.startsWith('server=') || word == 'server=' + g.old.server)))
    # No certificate is as short as 200 characters. One passes if the slot has moved, or if it is the operator's.
    # A placeholder passes only with a move to a url, where the API server's own roots may be meant.
    - name: undone
      expression: >-
        variables.guarded.filter(g, size(g.slot.value) < 200 ? g.slot.server == g.old.server || g.slot.namespace != '' :
          g.slot.server == g.old.server && g.mark.all(word, !word.startsWith('deployer=') || word == 'deployer=' + variables.manager))
    # The marks of an installation that has been removed keep nothing. The cost of an expression allows two questions to the authorizer.
    - name: homes
      expression: variables.undone.map(g, string(g.mark[2]).replace('installation=', '').split('.')[0])
    - name: asked
      expression: "([variables.homes[0]] + variables.homes.filter(ns, ns != variables.homes[0])).transformList(i, ns, i < 2, ns)"
    - name: removed
      expression: >-
        variables.asked.filter(ns, !
        include is-installed.cel
        )
    - name: wanted
      expression: >-
        variables.undone.transformList(i, g, !(variables.homes[i] in variables.removed),
          {'name': string(g.slot.name), 'path': string(g.slot.path), 'requested': string(g.slot.value), 'value': string(g.old.value)})
    include changes.yaml
    # An apply that drops its last annotation takes along those that nobody owns. Any other request may remove the marks.
    - name: marks
      expression: >-
        variables.annotations[?'cagraft.dev/injected-by'].orValue(
          size(variables.changes) > 0 || variables.applies && size(variables.annotations) == 0 ? variables.oldAnnotations['cagraft.dev/injected-by'] : '')
    include annotations.yaml
  mutations:
    include mutation.yaml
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
