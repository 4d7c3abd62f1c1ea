# A whole Ascend 910 chip, and a quarter of a 64 GiB one as a vNPU.
# For a 310P, ask for huawei.com/Ascend310P; a quarter of a 24 GiB chip is 6.
# A 310 is huawei.com/Ascend310 and a 950 is huawei.com/npu; both are only served whole.
# On a 910C, ask for 2: by default, npu-smi finds nothing with one die of a module.
apiVersion: v1
kind: Pod
metadata:
  name: ascend-whole
spec:
  restartPolicy: Never
  containers:
    - name: main
      image: ascendai/cann  # Choose the tag for your chip and driver.
      command: [npu-smi, info]
      resources:
        limits:
          huawei.com/Ascend910: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: ascend-quarter
spec:
  restartPolicy: Never
  containers:
    - name: main
      image: ascendai/cann  # Choose the tag for your chip and driver.
      command: [npu-smi, info]
      resources:
        limits:
          huawei.com/Ascend910-memory-gib: 16
          huawei.com/Ascend910-core-percent: 25
