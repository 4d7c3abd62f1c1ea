# PaddlePaddle's self-check on a quarter of a K100_AI. For whole cards, ask for hygon.com/dcu.
apiVersion: v1
kind: Pod
metadata:
  name: hygon-paddle
spec:
  restartPolicy: Never
  containers:
    - name: paddle
      # A placeholder: use an image with DTK 24.04 or later and PaddlePaddle's DCU build.
      image: paddle-dcu
      command:
        - bash
        - -c
        - source /opt/dtk/env.sh && python3 -c "import paddle; paddle.utils.run_check()"
      resources:
        limits:
          hygon.com/dcu-memory-gib: 16
          hygon.com/dcu-core-percent: 25
