{{- define "accelslice.name" -}}
{{ ternary .Release.Name (printf "%s-accelslice" .Release.Name) (contains "accelslice" .Release.Name) | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* For objects outside namespaces, where two releases of one name would collide. */}}
{{- define "accelslice.clusterName" -}}
{{ include "accelslice.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "accelslice.labels" -}}
app.kubernetes.io/name: accelslice
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Ends with the labels, so that a caller can add more. */}}
{{- define "accelslice.metadata" -}}
name: {{ include "accelslice.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "accelslice.labels" . | nindent 2 }}
{{- end }}

{{- define "accelslice.user" -}}
system:serviceaccount:{{ .Release.Namespace }}:{{ include "accelslice.name" . }}
{{- end }}

{{/* Not empty if DRA is enabled. An upgrade with --reuse-values may have no such value. */}}
{{- define "accelslice.dra" -}}
{{ if (.Values.dra).enabled }}true{{ end }}
{{- end }}

{{/* Denies what a policy refuses. Takes the policy's `name`, and `root`. */}}
{{- define "accelslice.policyBinding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ .name }}
  labels:
    {{- include "accelslice.labels" .root | nindent 4 }}
spec:
  policyName: {{ .name }}
  validationActions: [Deny]
{{- end }}

{{- define "accelslice.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "accelslice.simulator" -}}
{{ include "accelslice.image" . }}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL], add: [MKNOD, DAC_OVERRIDE]}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
volumeMounts:
  - {name: simulated, mountPath: {{ quote .Values.simulate.dir }}}
{{- end }}

{{/* CEL: the maps `new` and `old` differ only at keys for which `free` holds. */}}
{{- define "accelslice.sameExcept" -}}
{{ .new }}.all(key, {{ .free }} || key in {{ .old }}) &&
{{ .old }}.all(key, {{ .free }} ||
  key in {{ .new }} && {{ .new }}[key] == {{ .old }}[key])
{{- end }}
