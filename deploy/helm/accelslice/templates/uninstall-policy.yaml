{{- include "accelslice.fillValues" . -}}
{{- if .Values.admissionPolicy.enabled -}}
{{- $name := print "uninstall." (include "accelslice.clusterName" .) -}}
# Warns whoever deletes the DaemonSet before it has cleaned every node. Unlike a hook, it needs no
# image, and cannot make an uninstall wait or fail.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "accelslice.clusterMetadata" (dict "root" . "name" $name) | nindent 2 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [apps], apiVersions: [v1], operations: [DELETE], resources: [daemonsets]}
  matchConditions:
    - name: of-the-daemon
      expression: >-
        request.namespace == '{{ include "accelslice.namespace" . }}' &&
        oldObject.metadata.name == '{{ include "accelslice.name" . }}'
  variables:
    - {name: status, expression: oldObject.status}
  validations:
    - message: >-
        the nodes have not been cleaned. Pods that hold devices run on, but their containers cannot
        restart, and their slices stay in the hardware. To remove those, install the chart again with
        --set cleanup.enabled=true
      expression: |-
        {{- if .Values.cleanup.enabled }}
        variables.status.numberReady == variables.status.desiredNumberScheduled &&
        variables.status.?updatedNumberScheduled.orValue(0) == variables.status.desiredNumberScheduled
        {{- else }}
        variables.status.desiredNumberScheduled == 0
        {{- end }}
---
{{ include "accelslice.policyBinding" (dict "root" . "name" $name "action" "Warn") }}
{{- end }}
