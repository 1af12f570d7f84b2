# What the deployer wrote in place of the bundles. Only a manager that owns an address can be the deployer.
- name: written
  expression: >-
    variables.changes.map(c, !(c.requested in ['', c.value, variables.stored[?c.name].?value.orValue('')]), string(c.requested))
- name: deploys
  expression: object.metadata.?managedFields.orValue([]).exists(m, m.manager == variables.manager && '%s'.format([m.fieldsV1]).matches('f:(service|url)'))
# The other policy may have noted values in this request.
- name: noted
  expression: string(variables.annotations[?'cagraft.dev/overridden'].orValue(''))
- name: isOld
  expression: variables.noted in ['', variables.oldAnnotations[?'cagraft.dev/overridden'].orValue('')]
- name: notes
  expression: >-
    (variables.isOld ? ['deployer=' + variables.manager] : variables.noted.split('\n')) +
    variables.written.transformList(i, value, i == 0 || variables.written[i - 1] != value, value)
# Only a change is noted, or the deployer would see drift. A deploy that only empties a slot has dropped what was noted.
- name: overridden
  expression: >-
    size(variables.changes) == 0 || !variables.deploys || sets.equivalent(variables.notes, variables.noted.split('\n')) ? variables.noted :
    size(variables.written) > 0 ? variables.notes.join('\n') :
    variables.changes.exists(c, c.value == variables.stored[?c.name].?value.orValue('')) ? '' : variables.noted
- name: ours
  expression: "{'cagraft.dev/injected-by': string(variables.marks), 'cagraft.dev/overridden': size(variables.overridden) <= 32 * 1024 ? string(variables.overridden) : ''}"
# No deploy is refused for cagraft's annotations.
- name: fit
  expression: >-
    variables.annotations.transformList(key, value, !(key in variables.ours), size(key) + size(bytes(value))).sum() +
    variables.ours.transformList(key, value, size(value)).sum() <= 255 * 1024
- name: edits
  expression: >-
    variables.ours.transformMap(key, value, variables.fit ? value : '').transformMap(key, value, value != variables.annotations[?key].orValue(''), value)
