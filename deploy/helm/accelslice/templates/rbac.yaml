apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "accelslice.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "accelslice.clusterName" . }}
  labels:
    {{- include "accelslice.labels" . | nindent 4 }}
rules:
  # Lowers the node's allocatable ahead of the kubelet's next report.
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  # Sees when the kubelet's report has overwritten that.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  {{- if ne .Values.scheduler "default" }}
  # Registers devices, reads the scheduler's choice and releases the node's lock.
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch]}
  {{- else if regexMatch `"(evictStuckPods|preemptForPriority)":true` (toJson .Values.config) }}
  # Evicts a pod that finds no room or must make room, and says why.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods/eviction, events], verbs: [create]}
  # Reads whether an eviction would count against a pod's Job.
  - {apiGroups: [batch], resources: [jobs], verbs: [get]}
  {{- end }}
  {{- if include "accelslice.dra" . }}
  # Publishes the node's devices.
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch, create, update, delete]}
  # Reads what the scheduler has allocated, and which containers use it.
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  # Tells a pod that it has a whole device, where the cluster drops a claim's amounts.
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "accelslice.clusterName" . }}
  labels:
    {{- include "accelslice.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "accelslice.clusterName" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "accelslice.name" . }}
    namespace: {{ quote .Release.Namespace }}
