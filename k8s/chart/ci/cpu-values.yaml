inference:
  mode: cpu
