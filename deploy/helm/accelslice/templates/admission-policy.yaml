{{- if .Values.admissionPolicy.enabled -}}
# RBAC cannot say "its own node", but a pod's token names its node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "accelslice.clusterName" . }}
  labels:
    {{- include "accelslice.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status, pods]}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [events, pods/eviction]}
  matchConditions:
    - name: from-the-daemon
      expression: request.userInfo.username == '{{ include "accelslice.user" . }}'
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([''])[0]
    - {name: kind, expression: request.kind.kind}
    - {name: new, expression: dyn(object)}
    - {name: old, expression: dyn(oldObject)}
    - {name: newNotes, expression: "variables.new.metadata.?annotations.orValue({})"}
    - {name: oldNotes, expression: "variables.old.metadata.?annotations.orValue({})"}
  validations:
    # This is all that holds for an eviction, which does not show where its pod runs.
    - message: accelslice needs the token of a pod on a node
      reason: Forbidden
      expression: variables.node != ''
    - message: accelslice may write only to its own node, and to that node's pods and events
      reason: Forbidden
      expression: |-
        variables.kind == 'Node' ? variables.old.metadata.name == variables.node :
        variables.kind == 'Pod' ? variables.old.spec.?nodeName.orValue('') == variables.node :
        variables.kind == 'Event' ? variables.new.?source.?host.orValue('') == variables.node &&
          variables.new.involvedObject.?kind.orValue('') == 'Pod' : true
    - message: accelslice may change no spec, and no metadata but hami.io annotations
      reason: Forbidden
      expression: |-
        request.operation != 'UPDATE' || variables.new.spec == variables.old.spec &&
        {{- include "accelslice.sameExcept" (dict "new" "variables.new.metadata" "old" "variables.old.metadata" "free" "key in ['annotations', 'managedFields']") | nindent 8 }} &&
        {{- include "accelslice.sameExcept" (dict "new" "variables.newNotes" "old" "variables.oldNotes" "free" "key.startsWith('hami.io/')") | nindent 8 }}
    - message: accelslice may change no status but the allocatable of extended resources
      reason: Forbidden
      expression: |-
        variables.kind != 'Node' ||
        {{- include "accelslice.sameExcept" (dict "new" "variables.new.status" "old" "variables.old.status" "free" "key == 'allocatable'") | nindent 8 }} &&
        {{- include "accelslice.sameExcept" (dict "new" "variables.new.status.allocatable" "old" "variables.old.status.allocatable" "free" "key.contains('/')") | nindent 8 }}
---
{{ include "accelslice.policyBinding" (dict "root" . "name" (include "accelslice.clusterName" .)) }}
{{- end }}
