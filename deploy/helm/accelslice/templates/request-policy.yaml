{{- include "accelslice.fillValues" . -}}
{{- $policy := .Values.admissionPolicy }}
{{- if and $policy.enabled $policy.checkRequests -}}
{{- $name := print "requests." (include "accelslice.clusterName" .) -}}
# Refuses at creation a request that no node could serve. Slices are known by the endings of their
# resources' names, which renaming keeps.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "accelslice.clusterMetadata" (dict "root" . "name" $name) | nindent 2 }}
spec:
  # The daemon checks a request's form again, but only this policy checks its size.
  failurePolicy: {{ if $policy.allowedSizes }}Fail{{ else }}Ignore{{ end }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
      - apiGroups: [apps, batch]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments, replicasets, statefulsets, daemonsets, jobs, cronjobs]
  variables:
    - name: allowedSizes
      expression: {{ printf "dyn(%s)" ($policy.allowedSizes | default dict | toJson) | quote }}
    # The pod's spec, and on an update the one before it.
    - name: specs
      expression: |-
        [dyn(object), dyn(oldObject)].filter(each, each != null).map(each,
          request.kind.kind == 'Pod' ? each.spec :
          request.kind.kind == 'CronJob' ? each.spec.jobTemplate.spec.template.spec :
          each.spec.template.spec)
    # `asked` has the names of the limits that are not zero.
    - name: containers
      expression: |-
        (variables.specs[0].?initContainers.orValue([]) + variables.specs[0].containers)
          .filter(each, each.?resources.?limits.hasValue())
          .map(each, {'name': dyn(each.name), 'limits': dyn(each.resources.limits),
            'asked': dyn(each.resources.limits.filter(name, each.resources.limits[name] != '0'))})
    # For each container with a wrong request, what is wrong with it.
    - name: faults
      expression: |-
        variables.containers.map(c, c.asked.map(name,
          name + '-memory-gib' in c.asked || name + '-core-percent' in c.asked ?
            'a whole device and a slice together; ask either for {' + name + ': 1} or for {' +
            name + '-memory-gib: 16, ' + name + '-core-percent: 25}' :
          name.endsWith('-memory-gib') && !c.limits[name].matches('^[0-9]{1,3}$') ?
            c.limits[name] + ' of ' + name + '; write the GiB of one device, with no unit, as in {' +
            name + ': 16}' :
          name.endsWith('-core-percent') && !c.limits[name].matches('^([0-9]{1,2}|100)$') ?
            c.limits[name] + ' of ' + name + '; a slice lies on one device, so ask for at most 100' :
          name.endsWith('-core-percent') &&
          !(name.substring(0, size(name) - size('core-percent')) + 'memory-gib' in c.asked) ?
            'cores alone; a slice needs memory too, as in {' +
            name.substring(0, size(name) - size('core-percent')) + 'memory-gib: 16, ' +
            name + ': ' + c.limits[name] + '}' :
          name in variables.allowedSizes && !variables.allowedSizes[name].exists(allowed,
            quantity(string(allowed)) == quantity(c.limits[name])) ?
            c.limits[name] + ' of ' + name + '; this cluster allows only [' +
            variables.allowedSizes[name].map(allowed, string(allowed)).join(', ') + ']' :
          ''
        ).filter(fault, fault != '').map(fault, 'container ' + c.name + ' asks for ' + fault))
        .filter(faults, size(faults) > 0)
  validations:
    # A controller that is older than the policy can still be scaled, labelled and deleted.
    - expression: |-
        size(variables.specs) == 2 && variables.specs[0] == variables.specs[1] ||
        size(variables.faults) == 0
      messageExpression: string(variables.faults[0][0])
---
{{ include "accelslice.policyBinding" (dict "root" . "name" $name) }}
{{- end }}
