{{- include "accelslice.fillValues" . -}}
{{- if .Values.admissionPolicy.enabled -}}
{{- $name := include "accelslice.clusterName" . -}}
# RBAC cannot say "its own node", but a pod's token names its node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "accelslice.clusterMetadata" (dict "root" . "name" $name) | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status, pods, pods/status]}
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods]}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [events, pods/eviction]}
  matchConditions:
    - name: from-the-daemon
      expression: request.userInfo.username == '{{ include "accelslice.user" . }}'
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([''])[0]
    - {name: kind, expression: request.kind.kind}
    - {name: ofStatus, expression: "request.?subResource.orValue('') == 'status'"}
    - {name: new, expression: dyn(object)}
    - {name: old, expression: dyn(oldObject)}
    - {name: newNotes, expression: "variables.new.metadata.?annotations.orValue({})"}
    - {name: oldNotes, expression: "variables.old.metadata.?annotations.orValue({})"}
    - {name: ownCondition, expression: "variables.kind == 'Node' ? 'AccelsliceDevicesHealthy' : 'DisruptionTarget'"}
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
          (variables.new.involvedObject.?kind.orValue('') == 'Pod' ||
            variables.new.involvedObject.?kind.orValue('') == 'Node' &&
            variables.new.involvedObject.?name.orValue('') == variables.node) : true
    # No disruption budget covers a pending pod, so to delete one is no more than to evict it.
    - message: accelslice may delete a pod, or change its status, only while it is pending
      reason: Forbidden
      expression: |-
        variables.kind != 'Pod' || request.operation == 'UPDATE' && !variables.ofStatus ||
        variables.old.status.?phase.orValue('') == 'Pending'
    - message: accelslice may change no spec, and no metadata but hami.io annotations
      reason: Forbidden
      expression: |-
        request.operation != 'UPDATE' || variables.new.spec == variables.old.spec &&
        {{- include "accelslice.sameExcept" (dict "new" "variables.new.metadata" "old" "variables.old.metadata" "free" "key in ['annotations', 'managedFields']") | nindent 8 }} &&
        {{- include "accelslice.sameExcept" (dict "new" "variables.newNotes" "old" "variables.oldNotes" "free" "key.startsWith('hami.io/') && !variables.ofStatus") | nindent 8 }}
    - message: accelslice may change no status but one condition and the allocatable of extended resources
      reason: Forbidden
      expression: |-
        !variables.ofStatus ||
        {{- include "accelslice.sameExcept" (dict "new" "variables.new.status" "old" "variables.old.status" "free" "key in ['allocatable', 'conditions']") | nindent 8 }} &&
        variables.new.status.?conditions.orValue([]).filter(each, each.type != variables.ownCondition) ==
        variables.old.status.?conditions.orValue([]).filter(each, each.type != variables.ownCondition) &&
        (variables.kind != 'Node' ||
        {{- include "accelslice.sameExcept" (dict "new" "variables.new.status.allocatable" "old" "variables.old.status.allocatable" "free" "key.contains('/')") | nindent 8 }})
---
{{ include "accelslice.policyBinding" (dict "root" . "name" $name) }}
{{- end }}
