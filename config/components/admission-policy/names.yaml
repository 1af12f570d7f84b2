# Lets a binding follow its policy when an overlay renames both.
nameReference:
  - kind: MutatingAdmissionPolicy
    fieldSpecs:
      - {kind: MutatingAdmissionPolicyBinding, path: spec/policyName}
