apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - service_account.yaml
  - targets.yaml
  - sources.yaml
  - flux.yaml
  - leader_election.yaml
  - users.yaml
