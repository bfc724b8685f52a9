inference:
  mode: upstream
  model: Qwen/Qwen2.5-7B-Instruct
  upstream:
    url: https://vllm.models.svc:8000/v1
  egress:
    - to:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: models
      ports: [{port: 8000}]
