# Generated from k8s/chart by `make manifests`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: backstory
resources:
- namespace.yaml
- gateway.yaml
- inference.yaml
- memory.yaml
- network-policies.yaml
configMapGenerator:
- name: backstory
  literals:
  - BACKSTORY_DRAIN_SECONDS=120
  - BACKSTORY_GRPC_PORT=50051
  - BACKSTORY_HOST=0.0.0.0
  - BACKSTORY_HTTP_PORT=8080
  - BACKSTORY_INFERENCE_ADDRESS=dns:///backstory-inference:50051
  - BACKSTORY_MEMORY_ADDRESS=dns:///backstory-memory:50051
  - BACKSTORY_MIGRATE_AT_START=false
  - BACKSTORY_TLS_CA=/tls/ca.crt
  - BACKSTORY_TLS_CERT=/tls/tls.crt
  - BACKSTORY_TLS_KEY=/tls/tls.key
