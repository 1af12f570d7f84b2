apiVersion: apps/v1
kind: Deployment
metadata:
  name: cagraft
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: cagraft
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cagraft
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      serviceAccountName: cagraft
      # Long enough to finish a write and release its claim.
      terminationGracePeriodSeconds: 45
      nodeSelector:
        kubernetes.io/os: linux
      # The image names its user. OpenShift picks another, and refuses a fixed one.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: cagraft
          # 'make publish' puts its image here. Otherwise, use kustomize's images field.
          # The reserved domain keeps a stranger's image from being pulled.
          image: registry.invalid/cagraft:unset
          args:
            - run
          env:
            - name: RUNTIME_NAMESPACE
              valueFrom:
                fieldRef:
                  # Without its default, this atomic field conflicts when the applier changes.
                  apiVersion: v1
                  fieldPath: metadata.namespace
            # The garbage collector works harder near the limit, rather than the pod being killed.
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef:
                  containerName: cagraft
                  resource: limits.memory
                  divisor: "1"
          ports:
            - name: metrics
              containerPort: 8080
            - name: health
              containerPort: 9440
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            initialDelaySeconds: 15
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
            limits:
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
