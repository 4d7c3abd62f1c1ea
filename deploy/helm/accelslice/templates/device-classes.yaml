{{- include "accelslice.fillValues" . -}}
{{- if .Values.dra.enabled }}
{{- range list "amd-gpu" "hygon-dcu" "ascend-npu" "kunlun-xpu" "intel-gpu" "gaudi" "nvidia-gpu" }}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  {{- include "accelslice.clusterMetadata" (dict "root" $ "name" (print . ".accelslice.io")) | nindent 2 }}
spec:
  selectors:
    - cel:
        expression: device.driver == "accelslice.io" && device.attributes["accelslice.io"].kind == "{{ . }}"
{{- end }}
{{- else if contains `"api":"dra"` (toJson .Values.config) }}
{{- fail "config has `api: dra`, which needs dra.enabled=true: no pod could use those devices" }}
{{- end }}
