{{- if and .Values.certManagerAnnotations.enabled .Values.watchLabelSelector }}
{{- fail "certManagerAnnotations must see everything; turn it off, or drop watchLabelSelector" }}
{{- end }}
{{- if and .Values.certManagerAnnotations.enabled (not .Values.leaderElection.enabled) (gt (int .Values.replicas) 1) }}
{{- fail "certManagerAnnotations needs one writer; turn leaderElection on, or run one replica" }}
{{- end }}
{{- if not (and (hasKey (.Values.podSecurityContext | default dict) "runAsNonRoot") (hasKey (.Values.securityContext | default dict) "allowPrivilegeEscalation")) }}
{{- fail "the security contexts have lost their defaults; upgrade with --reset-then-reuse-values, and to drop a default, set it to false" }}
{{- end }}
{{- if has "cagraft.dev" .Values.storageMigration.groups }}
{{- fail "cagraft.dev has only one version; remove it from storageMigration.groups" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "cagraft.labels" (list . .Values.labels) | nindent 4 }}
  {{- with .Values.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "cagraft.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "cagraft.labels" (list . .Values.podLabels) | nindent 8 }}
      {{- $scrape := dict "prometheus.io/scrape" "true" "prometheus.io/port" (toString .Values.metricsPort) }}
      annotations: {{- mergeOverwrite $scrape (.Values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      # Long enough to finish a write and release its claim.
      terminationGracePeriodSeconds: 45
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- with .Values.extraVolumes }}
      volumes: {{ toJson . }}
      {{- end }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: cagraft
          image: {{ required "set image to what you pushed with 'make image IMAGE=...'" (.Values.image | default (index .Chart.Annotations "cagraft.dev/image")) | quote }}
          args:
            - run
            - --enable-leader-election={{ .Values.leaderElection.enabled }}
            - --watch-all-namespaces={{ not .Values.singleNamespace.enabled }}
            - --cert-manager-annotations={{ .Values.certManagerAnnotations.enabled }}
            - --server-side-apply={{ .Values.serverSideApply }}
            - --concurrent={{ .Values.concurrent }}
            - --cache-sync-timeout={{ .Values.cacheSyncTimeout }}
            - --metrics-addr=:{{ .Values.metricsPort }}
            - --health-addr=:{{ .Values.healthPort }}
            - --log-level={{ .Values.logLevel }}
            - --log-encoding={{ .Values.logEncoding }}
            {{- if include "cagraft.guard" . }}
            - --guard
            {{- end }}
            {{- if .Values.configMapTargets.enabled }}
            - --configmap-targets
            {{- end }}
            {{- if .Values.secretTargets.enabled }}
            - --secret-targets
            {{- end }}
            {{- with .Values.trustedNamespaces }}
            - --trusted-namespaces={{ join "," . }}
            {{- end }}
            {{- if ne (join "," .Values.probeNetworks) "0.0.0.0/0,::/0" }}
            - {{ print "--probe-networks=" (join "," .Values.probeNetworks) | quote }}
            {{- end }}
            {{- with .Values.ignoreNamespaces }}
            - --ignore-namespaces={{ join "," . }}
            {{- end }}
            {{- with .Values.annotationOverlap }}
            - --annotation-overlap={{ . }}
            {{- end }}
            {{- with .Values.watchLabelSelector }}
            - {{ print "--watch-label-selector=" . | quote }}
            {{- end }}
            {{- with .Values.eventsAddr }}
            - {{ print "--events-addr=" . | quote }}
            {{- end }}
            {{- range .Values.storageMigration.groups }}
            - --migrate-storage={{ . }}
            {{- end }}
            {{- with .Values.storageMigration.after }}
            - --migrate-storage-after={{ . }}
            {{- end }}
            {{- range .Values.extraKinds }}
            - {{ print "--extra-kind=" . | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: RUNTIME_NAMESPACE
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.namespace
            {{- $own := list }}
            {{- range .Values.extraEnv }}{{ $own = append $own .name }}{{ end }}
            {{- if not (has "GOMEMLIMIT" $own) }}
            # The garbage collector works harder near the limit, rather than the pod being killed.
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef:
                  containerName: cagraft
                  resource: limits.memory
                  divisor: "1"
            {{- end }}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          {{- with .Values.extraVolumeMounts }}
          volumeMounts: {{ toJson . }}
          {{- end }}
          ports:
            - name: metrics
              containerPort: {{ .Values.metricsPort }}
            - name: health
              containerPort: {{ .Values.healthPort }}
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            initialDelaySeconds: 15
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
