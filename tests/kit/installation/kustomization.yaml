# What the tests install, so that a write of cagraft's that the policy would refuse fails them.
resources:
  - ../../../config/default
components:
  - ../../../config/components/least-privilege
