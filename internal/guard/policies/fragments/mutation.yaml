- patchType: JSONPatch
  jsonPatch:
    expression: >-
      variables.changes.map(c, JSONPatch{op: 'add', path: c.path, value: c.value}) +
      (has(object.metadata.annotations) || size(variables.edits) == 0 ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
      variables.edits.transformList(key, value,
        JSONPatch{op: value == '' ? 'remove' : 'add', path: '/metadata/annotations/' + jsonpatch.escapeKey(key), value: value})
