{{- include "accelslice.fillValues" . -}}
{{- $policy := .Values.admissionPolicy }}
{{- if and $policy.enabled $policy.checkRequests .Values.dra.enabled -}}
{{- $name := print "claims." (include "accelslice.clusterName" .) -}}
# Refuses at creation a claim that would wait for ever, or get more than it asks for.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "accelslice.clusterMetadata" (dict "root" . "name" $name) | nindent 2 }}
spec:
  # The daemon checks again when it prepares the claim.
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [resource.k8s.io], apiVersions: [v1], operations: [CREATE], resources: [resourceclaims, resourceclaimtemplates]}
  variables:
    - name: requireCores
      expression: {{ printf "dyn(%s)" (toJson .Values.dra.requireCores) | quote }}
    - name: requests
      expression: |-
        (request.kind.kind == 'ResourceClaim' ? dyn(object).spec : dyn(object).spec.spec)
          .?devices.?requests.orValue([])
    # For each request, its one form or its alternatives.
    - name: forms
      expression: |-
        variables.requests.map(r, (has(r.exactly) ? [r.exactly] : r.?firstAvailable.orValue([]))
          .map(form, {'name': dyn(r.name), 'class': dyn(form.deviceClassName),
            'admin': dyn(form.?adminAccess.orValue(false)),
            'amounts': dyn(form.?capacity.?requests.orValue({}))}))
    - name: faults
      expression: |-
        variables.forms.map(forms, forms.filter(f, f['class'].endsWith('.accelslice.io')).map(f,
          f.admin ? 'request ' + f.name + ' asks for adminAccess, which accelslice does not serve' :
          f.amounts.exists(name, !(name in ['memory', 'cores'])) ?
            'request ' + f.name + ' asks for an unknown capacity; there are only memory and cores' :
          'cores' in f.amounts && !('memory' in f.amounts) ?
            'request ' + f.name + ' asks for cores alone, which would take all the memory; ' +
            'write both, as in {memory: 16Gi, cores: 25}' :
          'cores' in f.amounts && quantity(f.amounts.cores).isGreaterThan(quantity('100')) ?
            'request ' + f.name + ' asks for more than 100 cores; they are a percentage of one device' :
          'memory' in f.amounts && quantity(f.amounts.memory).isLessThan(quantity('1Mi')) ?
            'request ' + f.name + ' asks for ' + f.amounts.memory + ' bytes of memory; add a unit, as in 16Gi' :
          'memory' in f.amounts && !('cores' in f.amounts) &&
          f['class'].split('.')[0] in variables.requireCores ?
            'request ' + f.name + ' asks for memory alone, which would take all the cores; ' +
            'write both, as in {memory: ' + f.amounts.memory + ', cores: 25}, or neither for a whole device' :
          ''
        ).filter(fault, fault != '')).filter(faults, size(faults) > 0)
    - name: applied
      expression: object.metadata.?annotations[?'kubectl.kubernetes.io/last-applied-configuration'].orValue('')
  validations:
    - expression: size(variables.faults) == 0
      messageExpression: string(variables.faults[0][0])
    # Without the feature gate the amounts are gone by now, and only kubectl's copy shows them.
    - message: >-
        this cluster drops a claim's amounts, so the claim would take whole devices; slices need
        Kubernetes 1.36, or leave out capacity to ask for whole devices
      expression: |-
        !variables.applied.contains('"capacity":{"requests":{"') ||
        variables.forms.exists(forms, forms.exists(f, size(f.amounts) > 0)) ||
        !variables.forms.exists(forms, forms.exists(f, f['class'].endsWith('.accelslice.io')))
---
{{ include "accelslice.policyBinding" (dict "root" . "name" $name) }}
{{- end }}
