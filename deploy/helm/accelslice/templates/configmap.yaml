{{- include "accelslice.fillValues" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "accelslice.metadata" (dict "root" .) | nindent 2 }}
data:
  config.yaml: |
    {{- mergeOverwrite (dict "version" 1) .Values.config | toYaml | nindent 4 }}
