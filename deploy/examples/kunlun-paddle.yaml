# PaddlePaddle on a quarter of a P800. For a whole card, ask for `kunlunxin.com/xpu: 1` instead.
apiVersion: v1
kind: Pod
metadata:
  name: kunlun-paddle
spec:
  restartPolicy: Never
  containers:
    - name: paddle
      # A placeholder: use PaddlePaddle's XPU image for your card, with paddlepaddle-xpu installed.
      image: paddlepaddle-xpu
      command:
        - python
        - -c
        - |
          import paddle
          paddle.set_device("xpu")
          paddle.utils.run_check()
      resources:
        limits:
          kunlunxin.com/xpu-memory-gib: 24
