# Lets a binding follow its policy when an overlay renames both.
nameReference:
  - kind: ValidatingAdmissionPolicy
    fieldSpecs:
      - {kind: ValidatingAdmissionPolicyBinding, path: spec/policyName}
