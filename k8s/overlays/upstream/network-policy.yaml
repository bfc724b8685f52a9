# Generated from k8s/chart by `make manifests`.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: backstory-upstream
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/component: inference
  policyTypes:
  - Egress
  egress:
  - ports:
    - port: 8000
    to:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: models
