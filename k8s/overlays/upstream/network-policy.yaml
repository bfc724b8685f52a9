apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: backstory-upstream
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/component: inference
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: models
      ports: [{port: 8000}]
