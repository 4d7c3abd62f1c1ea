# PyTorch on 10 GiB of an NVIDIA GPU. For a whole card, ask for `nvidia.com/gpu: 1` instead.
# The daemon's configuration needs `backends: {nvidia: {enabled: true}}`.
apiVersion: v1
kind: Pod
metadata:
  name: nvidia-pytorch
spec:
  restartPolicy: Never
  containers:
    - name: pytorch
      image: pytorch/pytorch:2.7.1-cuda12.8-cudnn9-runtime
      command:
        - python
        - -c
        - |
          import torch
          print(torch.cuda.get_device_name(), torch.cuda.mem_get_info())
          print(torch.ones(1024, 1024, device="cuda").sum().item())
      resources:
        limits:
          nvidia.com/gpu-memory-gib: 10
