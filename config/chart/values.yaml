# A published chart knows its image. In a clone, set it to what you pushed with 'make image IMAGE=...'.
image: ""
imagePullSecrets: []
replicas: 1

crds:
  # The CRD is kept when the release is uninstalled.
  install: true

# Each of these is a component of config/components.
leaderElection:
  # false also drops the RBAC for Leases.
  enabled: true
singleNamespace:
  enabled: false
selfSigned:
  enabled: false
certManagerAnnotations:
  enabled: false
configMapTargets:
  enabled: false
secretTargets:
  enabled: false
leastPrivilege:
  # auto turns it on where the cluster can run it, from Kubernetes 1.30 on.
  enabled: auto
conversionCheck:
  # auto turns it on where the cluster can run it, from Kubernetes 1.30 on.
  enabled: auto
storageMigration:
  # The API groups whose stored objects are migrated, such as cert-manager.io. The RBAC for them comes along.
  groups: []
  # The flag --migrate-storage-after.
  after: ""
guard:
  # auto turns it on where the cluster can run it, from Kubernetes 1.36 on. It
  # includes admissionPolicy. Helm decides that at an install or upgrade of the release.
  enabled: auto
admissionPolicy:
  enabled: false
  # v1 from Kubernetes 1.36 on, and v1beta1 before.
  version: v1

flux:
  # Grants the right to ask a failing Kustomization or HelmRelease to try again.
  wakeKustomizations: true

# Each of these is the flag of that name.
trustedNamespaces: []
serverSideApply: auto
concurrent: 16
cacheSyncTimeout: 2m
watchLabelSelector: ""
eventsAddr: ""
# An empty list turns probes off.
probeNetworks: [0.0.0.0/0, "::/0"]
ignoreNamespaces: []
annotationOverlap: ""
logLevel: info
logEncoding: json
# The ports of --metrics-addr and --health-addr.
metricsPort: 8080
healthPort: 9440
# Further kinds of target, each as for --extra-kind. The RBAC for them comes along.
extraKinds: []
# Any other flag, such as --min-retry-delay=1s.
extraArgs: []

resources:
  requests:
    cpu: 10m
    memory: 64Mi
  limits:
    memory: 512Mi
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""

# These meet the restricted Pod Security level, and name no user.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
# Of the Deployment. The labels also go on the PodDisruptionBudget, the PodMonitor and the PrometheusRule.
labels: {}
annotations: {}
podLabels: {}
podAnnotations: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

podDisruptionBudget:
  enabled: false
  maxUnavailable: 1
# For the Prometheus operator.
podMonitor:
  enabled: false
  interval: ""
  labels: {}
# The alerts of config/monitoring, for the same operator.
prometheusRule:
  enabled: false
  labels: {}
