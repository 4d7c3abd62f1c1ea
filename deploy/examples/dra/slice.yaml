# A quarter of an MI210. Slices need Kubernetes 1.36.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: slice
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: amd-gpu.accelslice.io
            capacity: {requests: {memory: 16Gi, cores: 25}}
---
apiVersion: v1
kind: Pod
metadata:
  name: slice
spec:
  restartPolicy: Never
  resourceClaims:
    - {name: devices, resourceClaimTemplateName: slice}
  containers:
    - name: main
      image: busybox
      command: [sh, -c, 'echo $ACCELSLICE_MEMORY_MIB']
      resources:
        claims: [{name: devices}]
