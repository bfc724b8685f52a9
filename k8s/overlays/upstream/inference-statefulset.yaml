# Generated from k8s/chart by `make manifests`.
- op: replace
  path: /spec/template/spec/containers/0/image
  value: backstory-inference:0.3.0-upstream
- op: replace
  path: /spec/template/spec/containers/0/env
  value:
  - name: BACKSTORY_PEER_TOKEN
    valueFrom:
      secretKeyRef:
        name: backstory-peers
        key: token
  - name: BACKSTORY_MODEL
    value: Qwen/Qwen2.5-7B-Instruct
  - name: BACKSTORY_UPSTREAM_URL
    value: https://vllm.models.svc:8000/v1
  - name: BACKSTORY_UPSTREAM_API_KEY
    valueFrom:
      secretKeyRef:
        key: api-key
        name: backstory-upstream
        optional: true
- op: remove
  path: /spec/template/spec/containers/0/resources/limits/cpu
- op: replace
  path: /spec/template/spec/containers/0/resources/limits/memory
  value: 1Gi
- op: replace
  path: /spec/template/spec/containers/0/resources/requests/cpu
  value: 500m
- op: replace
  path: /spec/template/spec/containers/0/resources/requests/memory
  value: 512Mi
- op: replace
  path: /spec/volumeClaimTemplates/0/spec/resources/requests/storage
  value: 1Gi
