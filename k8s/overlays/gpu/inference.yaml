apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: backstory-inference
spec:
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: service
          image: backstory-inference:0.2.0-cuda
          env:
            - {name: BACKSTORY_MODEL, value: Qwen/Qwen2.5-1.5B-Instruct-GGUF}
            # Fails without a GPU, where `auto` would quietly use the CPU.
            - {name: BACKSTORY_MODEL_DEVICE, value: gpu}
            - {name: BACKSTORY_MODEL_SLOTS, value: "32"}
            - {name: BACKSTORY_MODEL_KV_TOKENS, value: "65536"}
          resources:
            requests: {cpu: "2", memory: 6Gi}
            limits: {memory: 8Gi, nvidia.com/gpu: 1}
---
# CPU says little about a GPU's load. This metric needs prometheus-adapter or the like;
# without one the replicas stay at their minimum.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: backstory-inference
spec:
  metrics:
    - type: Pods
      pods:
        metric: {name: backstory_inference_running_requests}
        target: {type: AverageValue, averageValue: "24"}
