{{- include "accelslice.fillValues" . -}}
{{- $paths := .Values.paths }}
{{- $cleanup := .Values.cleanup.enabled }}
{{- $profile := .Values.simulate.profile }}
{{- $simulated := printf "%s/%s" .Values.simulate.dir $profile -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "accelslice.metadata" (dict "root" .) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "accelslice.selector" . | nindent 6 }}
  updateStrategy:
    {{- if $cleanup }}
    # The daemon must end first, and a node that cannot be cleaned yet must hold up no other.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 100%}
    type: RollingUpdate
    {{- else }}
    {{- .Values.updateStrategy | default (fromYaml "rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}") | toYaml | nindent 4 }}
    {{- end }}
  template:
    metadata:
      {{- include "accelslice.labelsAndAnnotations" (dict "root" . "labels" (omit (.Values.podLabels | default dict) "app.kubernetes.io/name" "app.kubernetes.io/instance") "annotations" .Values.podAnnotations) | nindent 6 }}
    spec:
      serviceAccountName: {{ include "accelslice.serviceAccountName" . }}
      # The policy knows a daemon's node by this token, whatever the account says of mounting it.
      automountServiceAccountToken: true
      {{- $given := pick .Values "affinity" "hostPID" "nodeSelector" "priorityClassName" "runtimeClassName" "tolerations" }}
      {{- $_ := set $given "securityContext" .Values.podSecurityContext }}
      {{- $_ := set $given "imagePullSecrets" (concat (.Values.imagePullSecrets | default list) (.Values.image.pullSecrets | default list)) }}
      {{- range $key, $value := $given }}
      {{- if $value }}{{ dict $key $value | toYaml | nindent 6 }}{{ end }}
      {{- end }}
      {{- if $profile }}
      initContainers:
        # The hardware is made once, so that it and its slices outlive this pod.
        - name: create-hardware
          command:
            - sh
            - -ec
            - |
              [ ! -e "$1/.created" ] || exit 0
              rm -rf "$1"
              accelslice-sim create "$0" "$1"
              touch "$1/.created"
            - {{ quote $profile }}
            - {{ quote $simulated }}
          {{- include "accelslice.simulator" . | nindent 10 }}
        # Acts on writes to the simulated sysfs. As process 1 it would ignore SIGTERM, hence the shell.
        - name: run-hardware
          restartPolicy: Always
          command: [sh, -c, 'trap "exit 0" TERM; accelslice-sim run "$0" & wait $!', {{ quote $simulated }}]
          {{- include "accelslice.simulator" . | nindent 10 }}
      {{- end }}
      containers:
        - name: accelslice
          {{- include "accelslice.image" . | nindent 10 }}
          {{- if $cleanup }}
          # Leaves its flags for other commands, as `serve` would. A DaemonSet's container must not end.
          command:
            - sh
            - -c
            - |
              trap 'exit 0' TERM
              mkdir -p /run/accelslice
              printf '%s\n' version=1 "$@" | grep = >/run/accelslice/flags
              until accelslice "$@"; do sleep 5 & wait $!; done
              touch /run/clean
              sleep infinity & wait $!
            - sh
          args:
            - cleanup
            {{- if .Values.cleanup.force }}
            - --force
            {{- end }}
          {{- else }}
          args:
            - serve
            - --take-over
            # So that `kubectl exec … accelslice doctor` needs none of these.
            - --flags-file=/run/accelslice/flags
          {{- end }}
            - --config=/etc/accelslice/config.yaml
            - --scheduler={{ .Values.scheduler }}
            # Every address of the pod, IPv4 and IPv6. Port forwarding needs the loopback one.
            - --listen=:{{ .Values.port }}
            {{- if $profile }}
            - {{ print "--host-root=" $simulated | quote }}
            {{- else }}
            - --host-root=/host
            - --runtime-root=/
            {{- end }}
            - --cgroup-root=/host/cgroups
            - {{ print "--state-dir=" $paths.state | quote }}
            # Labels are written only if this is mounted.
            - --features-dir=/host/features.d
            - --log-level={{ .Values.log.level }}
            - --log-format={{ .Values.log.format }}
            {{- with .Values.extraArgs }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- if $cleanup }}
          readinessProbe:
            exec: {command: [test, -e, /run/clean]}
            periodSeconds: 2
            timeoutSeconds: 5
          {{- else }}
          ports:
            - {name: http, containerPort: {{ .Values.port }}}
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
          {{- end }}
          {{- include "accelslice.resources" . | nindent 10 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            # The whole directory, since a subPath mount never sees a change.
            - {name: config, mountPath: /etc/accelslice, readOnly: true}
            # The same path as on the node: the runtime gives containers files from here.
            - {name: state, mountPath: {{ quote $paths.state }}}
            # Directories, since a restarted kubelet makes new sockets.
            - {name: device-plugins, mountPath: /var/lib/kubelet/device-plugins}
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
            {{- if .Values.dra.enabled }}
            - {name: plugins-registry, mountPath: /var/lib/kubelet/plugins_registry}
            {{- end }}
            # The runtime reads each container's devices from here.
            - {name: cdi, mountPath: /var/run/cdi}
            # An empty cgroup shows that a pod has ended.
            - {name: cgroups, mountPath: /host/cgroups, readOnly: true}
            # Ascend's DCMI makes its locks here.
            - {name: run, mountPath: /run}
            {{- if .Values.nodeFeatures.enabled }}
            - {name: features, mountPath: /host/features.d}
            {{- end }}
            {{- if $profile }}
            - {name: simulated, mountPath: {{ quote .Values.simulate.dir }}}
            {{- else }}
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
            {{- range list "lib" "opt" "usr" }}
            - {name: {{ . }}, mountPath: /host/{{ . }}, readOnly: true, mountPropagation: HostToContainer}
            {{- end }}
            # Ascend's and Kunlunxin's libraries look for their own files at the usual path.
            - {name: usr-local, mountPath: /usr/local, readOnly: true, mountPropagation: HostToContainer}
            # The GPU operator's driver container mounts its files here.
            - {name: run-nvidia, mountPath: /host/run/nvidia, readOnly: true, mountPropagation: HostToContainer}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ include "accelslice.name" . }}}}
        - {name: state, hostPath: {path: {{ quote $paths.state }}, type: DirectoryOrCreate}}
        - {name: device-plugins, hostPath: {path: {{ quote $paths.devicePlugins }}, type: Directory}}
        - {name: pod-resources, hostPath: {path: {{ quote $paths.podResources }}, type: Directory}}
        {{- if .Values.dra.enabled }}
        - {name: plugins-registry, hostPath: {path: {{ printf "%s/plugins_registry" (dir (clean $paths.podResources)) | quote }}, type: Directory}}
        {{- end }}
        - {name: cdi, hostPath: {path: {{ quote $paths.cdi }}, type: DirectoryOrCreate}}
        - {name: cgroups, hostPath: {path: {{ quote $paths.cgroups }}, type: Directory}}
        - {name: run, emptyDir: {sizeLimit: 16Mi}}
        {{- if .Values.nodeFeatures.enabled }}
        - {name: features, hostPath: {path: {{ quote .Values.nodeFeatures.dir }}, type: DirectoryOrCreate}}
        {{- end }}
        {{- if $profile }}
        - {name: simulated, hostPath: {path: {{ quote .Values.simulate.dir }}, type: DirectoryOrCreate}}
        {{- else }}
        {{- range list "sys" "proc" "dev" "lib" "opt" "usr" }}
        - {name: {{ . }}, hostPath: {path: /{{ . }}}}
        {{- end }}
        {{- /* Release 0.1.0 had these volumes, and extraVolumeMounts may still take a part of one. */}}
        {{- range list "etc" "var" }}
        {{- $named := printf `"name":"%s"` . }}
        {{- if and (contains $named (toJson $.Values.extraVolumeMounts)) (not (contains $named (toJson $.Values.extraVolumes))) }}
        - {name: {{ . }}, hostPath: {path: /{{ . }}}}
        {{- end }}
        {{- end }}
        - {name: usr-local, hostPath: {path: /usr/local}}
        - {name: run-nvidia, hostPath: {path: /run/nvidia, type: DirectoryOrCreate}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
