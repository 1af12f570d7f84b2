{{- /* The names differ from those of the components, which a stuck cluster may have got first. */}}
{{- $guard := include "cagraft.guard" . }}
{{- if or $guard .Values.admissionPolicy.enabled }}
{{- $version := ternary "v1" .Values.admissionPolicy.version (not (empty $guard)) }}
{{- range $path, $_ := .Files.Glob (ternary "files/{admission-policy,guard}/*" "files/admission-policy/*" (not (empty $guard))) }}
---
{{ $.Files.Get $path
  | replace "apiVersion: admissionregistration.k8s.io/v1" (print "apiVersion: admissionregistration.k8s.io/" $version)
  | replace "ame: cagraft-" (print "ame: " $.Release.Name "-helm-") }}
{{- end }}
{{- end }}
