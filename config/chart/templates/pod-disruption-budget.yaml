{{- if dig "podDisruptionBudget" "enabled" false .Values.AsMap }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "cagraft.labels" (list . .Values.labels) | nindent 4 }}
spec:
  maxUnavailable: {{ dig "podDisruptionBudget" "maxUnavailable" 1 .Values.AsMap | toJson }}
  selector:
    matchLabels: {{- include "cagraft.selector" . | nindent 6 }}
{{- end }}
