apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: backstory-inference
spec:
  template:
    spec:
      containers:
        - name: service
          image: backstory-inference:0.2.0-upstream
          env:
            - {name: BACKSTORY_UPSTREAM_URL, value: "https://vllm.models.svc:8000/v1"}
            - {name: BACKSTORY_MODEL, value: Qwen/Qwen2.5-7B-Instruct}
            - name: BACKSTORY_UPSTREAM_API_KEY
              valueFrom:
                secretKeyRef: {name: backstory-upstream, key: api-key, optional: true}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 1Gi}
  # Only a tokenizer is cached.
  volumeClaimTemplates:
    - metadata:
        name: cache
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
