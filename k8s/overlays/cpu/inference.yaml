apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: backstory-inference
spec:
  template:
    spec:
      containers:
        - name: service
          image: backstory-inference:0.2.0-cpu
          env:
            - {name: BACKSTORY_MODEL, value: Qwen/Qwen2.5-1.5B-Instruct-GGUF}
            - {name: BACKSTORY_MODEL_DEVICE, value: cpu}
          # llama.cpp takes a thread for each core of the limit.
          resources:
            requests: {cpu: "4", memory: 4Gi}
            limits: {cpu: "4", memory: 6Gi}
