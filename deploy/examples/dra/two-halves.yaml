# Half of each of two MI210s in one container. Slices need Kubernetes 1.36.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: two-halves
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly:
            deviceClassName: amd-gpu.accelslice.io
            count: 2
            capacity: {requests: {memory: 32Gi, cores: 50}}
      constraints:
        - distinctAttribute: accelslice.io/id
---
apiVersion: v1
kind: Pod
metadata:
  name: two-halves
spec:
  restartPolicy: Never
  resourceClaims:
    - {name: devices, resourceClaimTemplateName: two-halves}
  containers:
    - name: main
      image: busybox
      command: [sh, -c, 'echo $ACCELSLICE_MEMORY_MIB']
      resources:
        claims: [{name: devices}]
