{{- if include "cagraft.validatingPolicy" (list . .Values.conversionCheck) }}
{{ .Files.Get "files/conversion-check.yaml" | replace "ame: cagraft-" (print "ame: " .Release.Name "-helm-") }}
{{- end }}
