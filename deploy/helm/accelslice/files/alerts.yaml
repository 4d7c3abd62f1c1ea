groups:
  - name: accelslice
    rules:
      - alert: AccelsliceDown
        expr: up == 0 and on (job, instance) max_over_time(accelslice_info[6h])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: accelslice on {{ $labels.instance }} does not answer.
          description: Running pods keep their devices, but new ones cannot start. Read the daemon's log.
      - alert: AccelsliceNotReady
        expr: accelslice_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The kubelet is not connected to accelslice on {{ $labels.instance }}.
          description: New pods get no devices. Run `accelslice doctor` on the node.
      - alert: AccelsliceDraNotPublished
        expr: accelslice_dra_published == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The ResourceSlices of {{ $labels.instance }} are not up to date.
          description: The scheduler sees the wrong devices there, or none. `accelslice status` names the cause.
      - alert: AccelsliceDeviceUnhealthy
        expr: accelslice_device_healthy == 0 unless accelslice_device_cordoned == 1 unless accelslice_device_disabled == 1 unless accelslice_device_missing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Device {{ $labels.device }} on {{ $labels.instance }} is not healthy.
          description: '`accelslice status` gives the reason and the pods on it. A cordon ends this alert.'
      - alert: AccelsliceDeviceMissing
        expr: accelslice_device_missing == 1 unless accelslice_device_disabled == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Device {{ $labels.device }} on {{ $labels.instance }} is missing.
          description: Check the card and its driver. If it is gone for good, run `kubectl accelslice dismiss`.
      - alert: AccelsliceDeviceHeldBack
        expr: accelslice_device_held_back == 1 unless accelslice_device_cordoned == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Device {{ $labels.device }} on {{ $labels.instance }} takes no new pods.
          description: '`accelslice status` gives the reason. Free its memory, or accept it with `accelslice uncordon`.'
      - alert: AccelsliceDeviceHot
        expr: accelslice_device_temperature_celsius > 95
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Device {{ $labels.device }} on {{ $labels.instance }} is at {{ $value }} °C.
          description: Check the node's cooling.
      - alert: AccelsliceGrantOverMemory
        expr: accelslice_grant_over_memory > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Pod {{ $labels.namespace }}/{{ $labels.pod }} uses more device memory than it was granted.
          description: Other pods on {{ $labels.device }} may run out. Raise the request of container {{ $labels.container }}, or end the pod.
      - alert: AccelslicePodsWaiting
        expr: accelslice_stuck_pods + accelslice_stuck_claims > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pods on {{ $labels.instance }} wait for something other than room.
          description: '`accelslice status` names each pod or claim, and the cause.'
      - alert: AccelsliceProblems
        expr: accelslice_problems > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: accelslice on {{ $labels.instance }} reports a problem.
          description: '`accelslice status` names the cause.'
      - alert: AccelsliceCallsFailing
        expr: increase(accelslice_call_errors_total[15m]) > 3
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The kubelet's {{ $labels.method }} calls keep failing on {{ $labels.instance }}.
          description: The events of the node's pods give the error.
      - alert: AccelsliceWorkerRestarting
        expr: increase(accelslice_worker_restarts_total[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.backend }} library keeps crashing or hanging on {{ $labels.instance }}.
          description: Check the vendor's driver and the kernel log.
