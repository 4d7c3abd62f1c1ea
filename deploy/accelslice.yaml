---
# Source: accelslice/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: accelslice
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: accelslice
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: accelslice
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: accelslice-0.2.0
---
# Source: accelslice/templates/configmap.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: accelslice
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: accelslice
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: accelslice
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: accelslice-0.2.0
data:
  config.yaml: |
    evictStuckPods: true
    version: 1

---
# Source: accelslice/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: accelslice.kube-system
  labels:
    app.kubernetes.io/instance: accelslice
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: accelslice
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: accelslice-0.2.0
rules:
  # Lowers the node's allocatable ahead of the kubelet's next report, and writes its condition.
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  # Follows the node's status, labels and cordons, and the pods that hold or await its devices.
  - {apiGroups: [""], resources: [nodes, pods], verbs: [get, list, watch]}
  # Tells of grants, faults and evictions.
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # Removes a pod that finds no room. The admission policy confines both to the node's pending pods.
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  # Reads whether an eviction would count against a pod's Job.
  - {apiGroups: [batch], resources: [jobs], verbs: [get]}
---
# Source: accelslice/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: accelslice.kube-system
  labels:
    app.kubernetes.io/instance: accelslice
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: accelslice
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: accelslice-0.2.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: accelslice.kube-system
subjects:
  - kind: ServiceAccount
    name: accelslice
    namespace: "kube-system"

---
# Source: accelslice/templates/daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: accelslice
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: accelslice
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: accelslice
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: accelslice-0.2.0
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: accelslice
      app.kubernetes.io/instance: "accelslice"
  updateStrategy:
    rollingUpdate:
      maxSurge: 10%
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: accelslice
        app.kubernetes.io/managed-by: Helm
        app.kubernetes.io/name: accelslice
        app.kubernetes.io/version: 0.2.0
        helm.sh/chart: accelslice-0.2.0
    spec:
      serviceAccountName: accelslice
      # The policy knows a daemon's node by this token, whatever the account says of mounting it.
      automountServiceAccountToken: true
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-node-critical
      tolerations:
      - operator: Exists
      containers:
        - name: accelslice
          image: "accelslice:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --take-over
            # So that `kubectl exec … accelslice doctor` needs none of these.
            - --flags-file=/run/accelslice/flags
            - --config=/etc/accelslice/config.yaml
            - --scheduler=default
            # Every address of the pod, IPv4 and IPv6. Port forwarding needs the loopback one.
            - --listen=:9410
            - --host-root=/host
            - --runtime-root=/
            - --cgroup-root=/host/cgroups
            - "--state-dir=/var/lib/accelslice"
            # Labels are written only if this is mounted.
            - --features-dir=/host/features.d
            - --log-level=info
            - --log-format=text
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          ports:
            - {name: http, containerPort: 9410}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 20m
              memory: 64Mi
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
          volumeMounts:
            # The whole directory, since a subPath mount never sees a change.
            - {name: config, mountPath: /etc/accelslice, readOnly: true}
            # The same path as on the node: the runtime gives containers files from here.
            - {name: state, mountPath: "/var/lib/accelslice"}
            # Directories, since a restarted kubelet makes new sockets.
            - {name: device-plugins, mountPath: /var/lib/kubelet/device-plugins}
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
            # The runtime reads each container's devices from here.
            - {name: cdi, mountPath: /var/run/cdi}
            # An empty cgroup shows that a pod has ended.
            - {name: cgroups, mountPath: /host/cgroups, readOnly: true}
            # Ascend's DCMI makes its locks here.
            - {name: run, mountPath: /run}
            # Discovery and health. SR-IOV and partition modes are written here.
            - {name: sys, mountPath: /host/sys}
            # Which container a process that uses a device belongs to. The image's links to a few
            # files of /etc and /var also lead through it, since those may be absent or come later.
            - {name: proc, mountPath: /host/proc, readOnly: true}
            # The node's own /dev, where a new slice's device appears. Vendor libraries look in /dev.
            - {name: dev, mountPath: /host/dev}
            - {name: dev, mountPath: /dev}
            # Vendor libraries and tools, and files to be mounted into containers. Propagation shows
            # a driver that is mounted later.
            - {name: lib, mountPath: /host/lib, readOnly: true, mountPropagation: HostToContainer}
            - {name: opt, mountPath: /host/opt, readOnly: true, mountPropagation: HostToContainer}
            - {name: usr, mountPath: /host/usr, readOnly: true, mountPropagation: HostToContainer}
            # Ascend's and Kunlunxin's libraries look for their own files at the usual path.
            - {name: usr-local, mountPath: /usr/local, readOnly: true, mountPropagation: HostToContainer}
            # The GPU operator's driver container mounts its files here.
            - {name: run-nvidia, mountPath: /host/run/nvidia, readOnly: true, mountPropagation: HostToContainer}
      volumes:
        - {name: config, configMap: {name: accelslice}}
        - {name: state, hostPath: {path: "/var/lib/accelslice", type: DirectoryOrCreate}}
        - {name: device-plugins, hostPath: {path: "/var/lib/kubelet/device-plugins", type: Directory}}
        - {name: pod-resources, hostPath: {path: "/var/lib/kubelet/pod-resources", type: Directory}}
        - {name: cdi, hostPath: {path: "/var/run/cdi", type: DirectoryOrCreate}}
        - {name: cgroups, hostPath: {path: "/sys/fs/cgroup", type: Directory}}
        - {name: run, emptyDir: {sizeLimit: 16Mi}}
        - {name: sys, hostPath: {path: /sys}}
        - {name: proc, hostPath: {path: /proc}}
        - {name: dev, hostPath: {path: /dev}}
        - {name: lib, hostPath: {path: /lib}}
        - {name: opt, hostPath: {path: /opt}}
        - {name: usr, hostPath: {path: /usr}}
        - {name: usr-local, hostPath: {path: /usr/local}}
        - {name: run-nvidia, hostPath: {path: /run/nvidia, type: DirectoryOrCreate}}

---
# Source: accelslice/templates/admission-policy.yaml
# RBAC cannot say "its own node", but a pod's token names its node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: accelslice.kube-system
  labels:
    app.kubernetes.io/instance: accelslice
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: accelslice
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: accelslice-0.2.0
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status, pods, pods/status]}
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods]}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [events, pods/eviction]}
  matchConditions:
    - name: from-the-daemon
      expression: request.userInfo.username == 'system:serviceaccount:kube-system:accelslice'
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
        variables.new.metadata.all(key, key in ['annotations', 'managedFields'] || key in variables.old.metadata) &&
        variables.old.metadata.all(key, key in ['annotations', 'managedFields'] ||
          key in variables.new.metadata && variables.new.metadata[key] == variables.old.metadata[key]) &&
        variables.newNotes.all(key, key.startsWith('hami.io/') && !variables.ofStatus || key in variables.oldNotes) &&
        variables.oldNotes.all(key, key.startsWith('hami.io/') && !variables.ofStatus ||
          key in variables.newNotes && variables.newNotes[key] == variables.oldNotes[key])
    - message: accelslice may change no status but one condition and the allocatable of extended resources
      reason: Forbidden
      expression: |-
        !variables.ofStatus ||
        variables.new.status.all(key, key in ['allocatable', 'conditions'] || key in variables.old.status) &&
        variables.old.status.all(key, key in ['allocatable', 'conditions'] ||
          key in variables.new.status && variables.new.status[key] == variables.old.status[key]) &&
        variables.new.status.?conditions.orValue([]).filter(each, each.type != variables.ownCondition) ==
        variables.old.status.?conditions.orValue([]).filter(each, each.type != variables.ownCondition) &&
        (variables.kind != 'Node' ||
        variables.new.status.allocatable.all(key, key.contains('/') || key in variables.old.status.allocatable) &&
        variables.old.status.allocatable.all(key, key.contains('/') ||
          key in variables.new.status.allocatable && variables.new.status.allocatable[key] == variables.old.status.allocatable[key]))
---
# Source: accelslice/templates/request-policy.yaml
# Refuses at creation a request that no node could serve. Slices are known by the endings of their
# resources' names, which renaming keeps.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: requests.accelslice.kube-system
  labels:
    app.kubernetes.io/instance: accelslice
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: accelslice
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: accelslice-0.2.0
spec:
  # The daemon checks a request's form again, but only this policy checks its size.
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
      - apiGroups: [apps, batch]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments, replicasets, statefulsets, daemonsets, jobs, cronjobs]
  variables:
    - name: allowedSizes
      expression: "dyn({})"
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
# Source: accelslice/templates/uninstall-policy.yaml
# Warns whoever deletes the DaemonSet before it has cleaned every node. Unlike a hook, it needs no
# image, and cannot make an uninstall wait or fail.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: uninstall.accelslice.kube-system
  labels:
    app.kubernetes.io/instance: accelslice
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: accelslice
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: accelslice-0.2.0
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [apps], apiVersions: [v1], operations: [DELETE], resources: [daemonsets]}
  matchConditions:
    - name: of-the-daemon
      expression: >-
        request.namespace == 'kube-system' &&
        oldObject.metadata.name == 'accelslice'
  variables:
    - {name: status, expression: oldObject.status}
  validations:
    - message: >-
        the nodes have not been cleaned. Pods that hold devices run on, but their containers cannot
        restart, and their slices stay in the hardware. To remove those, install the chart again with
        --set cleanup.enabled=true
      expression: |-
        variables.status.desiredNumberScheduled == 0
---
# Source: accelslice/templates/admission-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: accelslice.kube-system
  labels:
    app.kubernetes.io/instance: accelslice
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: accelslice
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: accelslice-0.2.0
spec:
  policyName: accelslice.kube-system
  validationActions: [Deny]

---
# Source: accelslice/templates/request-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: requests.accelslice.kube-system
  labels:
    app.kubernetes.io/instance: accelslice
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: accelslice
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: accelslice-0.2.0
spec:
  policyName: requests.accelslice.kube-system
  validationActions: [Deny]

---
# Source: accelslice/templates/uninstall-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: uninstall.accelslice.kube-system
  labels:
    app.kubernetes.io/instance: accelslice
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: accelslice
    app.kubernetes.io/version: 0.2.0
    helm.sh/chart: accelslice-0.2.0
spec:
  policyName: uninstall.accelslice.kube-system
  validationActions: [Warn]
