{{/*
Each template starts with this. A value is absent if it was set to null, or if an upgrade with
--reuse-values comes from a chart without it. Those that cannot be left out get their default here.
*/}}
{{- define "accelslice.fillValues" -}}
{{- $given := deepCopy .Values }}
{{- include "accelslice.dropNulls" $given }}
{{- $_ := set . "Values" (mergeOverwrite (include "accelslice.fallbacks" . | fromYaml) $given) }}
{{- end }}

{{/* Helm drops a null only where it has a default to take away. */}}
{{- define "accelslice.dropNulls" -}}
{{- range $key, $value := . }}
{{- if kindIs "invalid" $value }}{{ $_ := unset $ $key }}{{ end }}
{{- if kindIs "map" $value }}{{ include "accelslice.dropNulls" $value }}{{ end }}
{{- end }}
{{- end }}

{{/* As in values.yaml, which a template cannot read. */}}
{{- define "accelslice.fallbacks" -}}
image: {repository: accelslice, pullPolicy: IfNotPresent}
scheduler: default
config: {evictStuckPods: true}
dra: {requireCores: [amd-gpu, hygon-dcu]}
simulate: {dir: /var/lib/accelslice-sim}
cleanup: {}
paths:
  devicePlugins: /var/lib/kubelet/device-plugins
  podResources: /var/lib/kubelet/pod-resources
  cdi: /var/run/cdi
  cgroups: /sys/fs/cgroup
  state: /var/lib/accelslice
nodeFeatures: {dir: /etc/kubernetes/node-feature-discovery/features.d}
admissionPolicy: {enabled: true, checkRequests: true}
serviceAccount: {create: true}
rbac: {create: true}
port: 9410
log: {level: info, format: text}
serviceMonitor: {interval: 30s}
alerts: {}
dashboard: {}
networkPolicy: {}
securityContext: {privileged: true, readOnlyRootFilesystem: true}
{{- end }}

{{- define "accelslice.name" -}}
{{- $name := .Values.nameOverride | default "accelslice" }}
{{- $full := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) }}
{{- .Values.fullnameOverride | default $full | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "accelslice.namespace" -}}
{{ .Values.namespaceOverride | default .Release.Namespace }}
{{- end }}

{{/* For objects outside namespaces, where two releases of one name would collide. */}}
{{- define "accelslice.clusterName" -}}
{{ include "accelslice.name" . }}.{{ include "accelslice.namespace" . }}
{{- end }}

{{- define "accelslice.serviceAccountName" -}}
{{ .Values.serviceAccount.name | default (include "accelslice.name" .) }}
{{- end }}

{{- define "accelslice.user" -}}
system:serviceaccount:{{ include "accelslice.namespace" . }}:{{ include "accelslice.serviceAccountName" . }}
{{- end }}

{{/* No value changes these: a selector is immutable, and alerts and the kubectl plugin rely on them. */}}
{{- define "accelslice.selector" -}}
app.kubernetes.io/name: accelslice
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* An object's labels and annotations. Takes `root`, and any `labels` and `annotations` of its own. */}}
{{- define "accelslice.labelsAndAnnotations" -}}
{{- $root := .root }}
{{- $standard := dict "app.kubernetes.io/version" $root.Chart.AppVersion
  "app.kubernetes.io/managed-by" $root.Release.Service
  "helm.sh/chart" (printf "accelslice-%s" $root.Chart.Version | replace "+" "_" | trunc 63 | trimSuffix "-") -}}
labels:
  {{- mergeOverwrite $standard ($root.Values.commonLabels | default dict)
    (include "accelslice.selector" $root | fromYaml) (.labels | default dict) | toYaml | nindent 2 }}
{{- with mergeOverwrite dict ($root.Values.commonAnnotations | default dict) (.annotations | default dict) }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* As above, and takes a `name` in place of the usual one. */}}
{{- define "accelslice.metadata" -}}
name: {{ .name | default (include "accelslice.name" .root) }}
namespace: {{ include "accelslice.namespace" .root | quote }}
{{ include "accelslice.labelsAndAnnotations" . }}
{{- end }}

{{/* For an object outside namespaces. Takes its `name`, and `root`. */}}
{{- define "accelslice.clusterMetadata" -}}
name: {{ .name }}
{{ include "accelslice.labelsAndAnnotations" . }}
{{- end }}

{{/* Not empty if the configuration turns `key` on for some node. Takes `root` too. */}}
{{- define "accelslice.onAnywhere" -}}
{{- $config := .root.Values.config }}
{{- range append ($config.nodes | default list) $config }}{{ if get . $.key }}true{{ end }}{{ end }}
{{- end }}

{{/* Takes the policy's `name`, `root`, and an `action` other than Deny. */}}
{{- define "accelslice.policyBinding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "accelslice.clusterMetadata" . | nindent 2 }}
spec:
  policyName: {{ .name }}
  validationActions: [{{ .action | default "Deny" }}]
{{- end }}

{{- define "accelslice.image" -}}
{{- $image := .Values.image }}
{{- $tag := $image.tag | default .Chart.AppVersion -}}
image: {{ compact (list (print $image.repository ":" $tag) $image.digest) | join "@" | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
{{- end }}

{{- define "accelslice.resources" -}}
resources:
  {{- .Values.resources | default dict | toYaml | nindent 2 }}
{{- end }}

{{- define "accelslice.simulator" -}}
{{ include "accelslice.image" . }}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL], add: [MKNOD, DAC_OVERRIDE]}
{{ include "accelslice.resources" . }}
volumeMounts:
  - {name: simulated, mountPath: {{ quote .Values.simulate.dir }}}
{{- end }}

{{/* CEL: the maps `new` and `old` differ only at keys for which `free` holds. */}}
{{- define "accelslice.sameExcept" -}}
{{ .new }}.all(key, {{ .free }} || key in {{ .old }}) &&
{{ .old }}.all(key, {{ .free }} ||
  key in {{ .new }} && {{ .new }}[key] == {{ .old }}[key])
{{- end }}
