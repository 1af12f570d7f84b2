{{- if .Values.admissionPolicy.enabled }}
{{- range list "files/crd.yaml" "files/apiservice.yaml" }}
---
{{ $.Files.Get . | replace "admissionregistration.k8s.io/v1" (print "admissionregistration.k8s.io/" $.Values.admissionPolicy.version) }}
{{- end }}
{{- end }}
