{{- if .Values.crds.install }}
{{- /* A template, because Helm never upgrades what is in crds/. */}}
{{- $crd := .Files.Get "files/cagraft.dev_cainjections.yaml" | fromYaml }}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
{{ toYaml $crd }}
{{- /* This one goes with the release, and takes the tables along. */}}
---
{{ .Files.Get "files/cagraft.dev_injectiontables.yaml" | fromYaml | toYaml }}
{{- end }}
