# The API server refuses an apply that is too large, but stores any other request without its managedFields.
- name: applies
  expression: object.metadata.?managedFields.orValue([]).exists(m, m.operation == 'Apply' && m.manager == variables.manager)
- name: changes
  expression: >-
    size(variables.wanted) == 0 || variables.applies ||
    size(bytes('%s'.format([object]))) + variables.wanted.map(c, size(c.value) - size(c.requested)).sum() <= 1500 * 1024 ? variables.wanted : []
