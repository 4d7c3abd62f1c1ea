# A matrix product on a quarter of an MI210. For whole cards, ask for amd.com/gpu.
apiVersion: v1
kind: Pod
metadata:
  name: amd-slice
spec:
  restartPolicy: Never
  containers:
    - name: pytorch
      image: rocm/pytorch
      command:
        - python3
        - -c
        - |
          import os, torch
          matrix = torch.rand(4096, 4096, device="cuda")
          print(os.environ["HSA_CU_MASK"], (matrix @ matrix).sum().item())
      resources:
        limits:
          amd.com/gpu-memory-gib: 16
          amd.com/gpu-core-percent: 25
