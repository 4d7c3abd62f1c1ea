apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "accelslice.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- merge (dict "version" 1) .Values.config | toYaml | nindent 4 }}
