{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "cagraft.labels" (list . (merge dict (.Values.podMonitor.labels | default dict) (.Values.labels | default dict))) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "cagraft.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      # Or the pod's namespace would replace that of each CAInjection.
      honorLabels: true
      {{- with .Values.podMonitor.interval }}
      interval: {{ quote . }}
      {{- end }}
{{- end }}
