image:
  repository: accelslice
  tag: ""  # The chart's appVersion if empty.
  pullPolicy: IfNotPresent
  pullSecrets: []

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

admissionPolicy:
  # Confines each daemon's writes to its own node. Without it, the next two do nothing.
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

# For files that a vendor's library expects at a fixed path.
extraVolumes: []
extraVolumeMounts: []
