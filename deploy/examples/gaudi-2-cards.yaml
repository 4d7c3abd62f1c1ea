# An all-reduce over two Gaudi 3 cards. The job gets an aligned pair of modules if one is free.
apiVersion: batch/v1
kind: Job
metadata:
  name: gaudi-2-cards
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          # A placeholder: use Intel's Gaudi PyTorch image for the node's driver release.
          image: gaudi-pytorch
          command: [torchrun, --standalone, --nproc-per-node=2, --no-python, python3, -c]
          args:
            - |
              import torch
              import habana_frameworks.torch.distributed.hccl as hccl
              hccl.initialize_distributed_hpu()
              torch.distributed.init_process_group("hccl")
              ones = torch.ones(1, device="hpu")
              torch.distributed.all_reduce(ones)
              print("cards:", int(ones.item()))
          resources:
            limits:
              habana.ai/gaudi: 2
          volumeMounts:
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - name: shm
          emptyDir: {medium: Memory}
