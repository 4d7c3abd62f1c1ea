{{- include "accelslice.fillValues" . -}}
{{- $account := include "accelslice.serviceAccountName" . }}
{{- if .Values.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "accelslice.metadata" (dict "root" . "name" $account "annotations" .Values.serviceAccount.annotations) | nindent 2 }}
{{- end }}
{{- if .Values.rbac.create }}
{{- $name := include "accelslice.clusterName" . }}
{{- $stock := eq .Values.scheduler "default" }}
{{- $evictsStuck := and $stock (include "accelslice.onAnywhere" (dict "root" . "key" "evictStuckPods")) }}
{{- $preempts := and $stock (include "accelslice.onAnywhere" (dict "root" . "key" "preemptForPriority")) }}
{{- $evictsFromFailed := include "accelslice.onAnywhere" (dict "root" . "key" "evictFromFailedDevices") }}
{{- $deletesStuck := and $evictsStuck .Values.admissionPolicy.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "accelslice.clusterMetadata" (dict "root" . "name" $name) | nindent 2 }}
rules:
  # Lowers the node's allocatable ahead of the kubelet's next report, and writes its condition.
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  # Follows the node's status, labels and cordons, and the pods that hold or await its devices.
  - {apiGroups: [""], resources: [nodes, pods], verbs: [get, list, watch]}
  # Tells of grants, faults and evictions.
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- if not $stock }}
  # Registers devices, confirms the scheduler's choice and releases the node's lock.
  - {apiGroups: [""], resources: [nodes, pods], verbs: [patch]}
  {{- end }}
  {{- if $deletesStuck }}
  # Removes a pod that finds no room. The admission policy confines both to the node's pending pods.
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  {{- end }}
  {{- if or $preempts $evictsFromFailed (and $evictsStuck (not $deletesStuck)) }}
  # Evicts within disruption budgets. This right holds for the pods of every node.
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  {{- end }}
  {{- if or $evictsStuck $preempts }}
  # Reads whether an eviction would count against a pod's Job.
  - {apiGroups: [batch], resources: [jobs], verbs: [get]}
  {{- end }}
  {{- if .Values.dra.enabled }}
  # Publishes the node's devices.
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch, create, update, delete]}
  # Reads what the scheduler has allocated.
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "accelslice.clusterMetadata" (dict "root" . "name" $name) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $account }}
    namespace: {{ include "accelslice.namespace" . | quote }}
{{- end }}
