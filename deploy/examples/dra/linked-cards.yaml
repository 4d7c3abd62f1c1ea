# Two whole Gaudi cards that the vendor's own links join.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: linked-cards
spec:
  spec:
    devices:
      requests:
        - name: cards
          exactly: {deviceClassName: gaudi.accelslice.io, count: 2}
      constraints:
        - matchAttribute: accelslice.io/linkGroup
---
apiVersion: v1
kind: Pod
metadata:
  name: linked-cards
spec:
  restartPolicy: Never
  resourceClaims:
    - {name: devices, resourceClaimTemplateName: linked-cards}
  containers:
    - name: main
      image: busybox
      command: [sh, -c, 'echo $ACCELSLICE_DEVICES']
      resources:
        claims: [{name: devices}]
