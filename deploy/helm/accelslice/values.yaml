image:
  repository: accelslice
  tag: ""  # The chart's appVersion if empty.
  digest: ""  # Such as sha256:…, which then decides in place of the tag.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# These name the objects. The label app.kubernetes.io/name stays accelslice.
nameOverride: ""
fullnameOverride: ""
namespaceOverride: ""
# For every object and the pods.
commonLabels: {}
commonAnnotations: {}

# Who places pods on these nodes: default, volcano or hami.
scheduler: default

# The configuration file, without `version`. A change reaches the running pods.
config:
  evictStuckPods: true
  # models:
  #   MI100: {resource: amd.com/mi100}
  # devices:
  #   "0000:00:02.0": {enabled: false}

# Dynamic Resource Allocation. This installs the device classes and the rights. `api: dra` in `config`
# then gives devices to it.
dra:
  enabled: false
  # The classes whose slices must state their cores. Leave out one that has `cores: shared`.
  requireCores: [amd-gpu, hygon-dcu]

simulate:
  # A profile of accelslice-sim, such as mixed, to offer in place of the node's own hardware.
  profile: ""
  # On the node. Its file system must allow device nodes, which /run does not.
  dir: /var/lib/accelslice-sim

# Stops the daemons, and runs `accelslice cleanup` on each node in their place.
cleanup:
  enabled: false
  # Takes the devices even from running pods.
  force: false

# Directories on the node.
paths:
  devicePlugins: /var/lib/kubelet/device-plugins
  podResources: /var/lib/kubelet/pod-resources
  cdi: /var/run/cdi
  cgroups: /sys/fs/cgroup
  state: /var/lib/accelslice

# Node labels through Node Feature Discovery.
nodeFeatures:
  enabled: false
  dir: /etc/kubernetes/node-feature-discovery/features.d

serviceAccount:
  create: true
  name: ""  # The DaemonSet's name if empty.
  annotations: {}
rbac:
  create: true

admissionPolicy:
  # Confines each daemon's writes to its own node, and warns at an uninstall. Without it, the next two
  # do nothing.
  enabled: true
  # Refuses a pod or a controller with a malformed request, in any namespace.
  checkRequests: true
  # The only amounts that a container may ask for, such as kunlunxin.com/xpu-memory-gib: [24, 48].
  allowedSizes: {}

port: 9410
log:
  level: info
  format: text

# These two need the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

networkPolicy:
  enabled: false
  # The peers that may reach the port. With none, only the pod's own node can.
  from: []

# If empty, a rolling update with maxSurge 10% and maxUnavailable 0: the old daemon serves until the
# new one runs beside it and takes over.
updateStrategy: {}
podLabels: {}
podAnnotations: {}
# NVIDIA's driver reports use by process only to a daemon in the host's PID namespace.
hostPID: false
podSecurityContext: {}
securityContext:
  # The device cgroup must allow nodes that appear later, and splitting a card writes to sysfs.
  privileged: true
  readOnlyRootFilesystem: true
runtimeClassName: ""
priorityClassName: system-node-critical
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
# Accelerator nodes are often tainted, each site in its own way.
tolerations:
  - operator: Exists
# No CPU limit: a throttled daemon delays every pod that starts.
resources:
  requests:
    cpu: 20m
    memory: 64Mi
  limits:
    memory: 512Mi

# Flags for the daemon, such as --log-level=debug, and variables as in a container's `env`.
extraArgs: []
extraEnv: []
# For a vendor's files in other places. The daemon looks for the node's files under /host.
extraVolumes: []
extraVolumeMounts: []
