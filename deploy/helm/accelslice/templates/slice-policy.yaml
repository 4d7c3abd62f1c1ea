{{- include "accelslice.fillValues" . -}}
{{- if and .Values.admissionPolicy.enabled .Values.dra.enabled -}}
{{- $name := print "slices." (include "accelslice.clusterName" .) -}}
# Confines each daemon to the ResourceSlices of its own node and driver.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "accelslice.clusterMetadata" (dict "root" . "name" $name) | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [resource.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [resourceslices]}
  matchConditions:
    - name: from-the-daemon
      expression: request.userInfo.username == '{{ include "accelslice.user" . }}'
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([''])[0]
  validations:
    # A later generation under another node's pool name would hide that node's devices.
    - message: accelslice may write only its own ResourceSlices, in its own node's pool
      reason: Forbidden
      expression: |-
        variables.node != '' && [dyn(object), dyn(oldObject)].all(slice, slice == null ||
          slice.spec.driver == 'accelslice.io' && slice.spec.pool.name == variables.node &&
          slice.spec.?nodeName.orValue('') == variables.node)
---
{{ include "accelslice.policyBinding" (dict "root" . "name" $name) }}
{{- end }}
