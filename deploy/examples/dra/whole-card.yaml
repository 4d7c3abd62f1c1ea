# One whole MI210, chosen by its model.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: whole-card
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: amd-gpu.accelslice.io
            selectors:
              - cel: {expression: 'device.attributes["accelslice.io"].model == "MI210"'}
---
apiVersion: v1
kind: Pod
metadata:
  name: whole-card
spec:
  restartPolicy: Never
  resourceClaims:
    - {name: devices, resourceClaimTemplateName: whole-card}
  containers:
    - name: main
      image: busybox
      command: [sh, -c, 'echo $ACCELSLICE_DEVICES']
      resources:
        claims: [{name: devices}]
