- op: add
  path: /rules/-
  value: {apiGroups: [""], resources: [secrets], verbs: [create, update]}
