apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: backstory
resources:
  - namespace.yaml
  - gateway.yaml
  - memory.yaml
  - inference.yaml
  - network-policies.yaml
patches:
  - path: every-pod.yaml
    target:
      kind: Deployment|StatefulSet
configMapGenerator:
  # Every service gets these, and reads those that it knows. A change rolls the pods.
  - name: backstory
    literals:
      - BACKSTORY_HOST=0.0.0.0
      - BACKSTORY_GRPC_PORT=50051
      - BACKSTORY_HTTP_PORT=8080
      # Headless Services, so that DNS names every replica and each user keeps to one.
      - BACKSTORY_MEMORY_ADDRESS=dns:///backstory-memory:50051
      - BACKSTORY_INFERENCE_ADDRESS=dns:///backstory-inference:50051
      - BACKSTORY_TLS_CERT=/tls/tls.crt
      - BACKSTORY_TLS_KEY=/tls/tls.key
      - BACKSTORY_TLS_CA=/tls/ca.crt
      # Long enough for a streamed answer. Keep it below the pods' grace period.
      - BACKSTORY_DRAIN_SECONDS=120
      - BACKSTORY_MIGRATE_AT_START=false
