inference:
  mode: gpu
