# Generated from k8s/chart by `make manifests`.
- op: replace
  path: /spec/template/spec/containers/0/image
  value: backstory-inference:0.3.0-cuda
- op: replace
  path: /spec/template/spec/containers/0/env
  value:
  - name: BACKSTORY_PEER_TOKEN
    valueFrom:
      secretKeyRef:
        name: backstory-peers
        key: token
  - name: BACKSTORY_MODEL
    value: Qwen/Qwen2.5-1.5B-Instruct-GGUF
  - name: BACKSTORY_MODEL_DEVICE
    value: gpu
  - name: BACKSTORY_MODEL_SLOTS
    value: '32'
  - name: BACKSTORY_MODEL_KV_TOKENS
    value: '65536'
- op: remove
  path: /spec/template/spec/containers/0/resources/limits/cpu
- op: replace
  path: /spec/template/spec/containers/0/resources/limits/memory
  value: 8Gi
- op: add
  path: /spec/template/spec/containers/0/resources/limits/nvidia.com~1gpu
  value: 1
- op: replace
  path: /spec/template/spec/containers/0/resources/requests/cpu
  value: '2'
- op: replace
  path: /spec/template/spec/containers/0/resources/requests/memory
  value: 6Gi
- op: add
  path: /spec/template/spec/tolerations
  value:
  - effect: NoSchedule
    key: nvidia.com/gpu
    operator: Exists
