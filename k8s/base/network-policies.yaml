# Selecting a pod closes it in both directions; the rules here are then all that it may do.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: backstory
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: backstory
  policyTypes: [Ingress, Egress]
  ingress:
    # Prometheus.
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports: [{port: 8080}]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    # HTTPS to the internet: the model hub, a JWKS, a hosted model.
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports: [{port: 443}]
    # Each other, as far as the receiver's policy allows.
    - to:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: backstory
      ports: [{port: 50051}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: backstory-gateway
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/component: gateway
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8080}, {port: 50051}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: backstory-memory
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/component: memory
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/component: gateway
      ports: [{port: 50051}]
  egress:
    # Postgres and PgBouncer.
    - ports: [{port: 5432}, {port: 6432}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: backstory-inference
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/component: inference
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - {key: app.kubernetes.io/component, operator: In, values: [gateway, memory]}
      ports: [{port: 50051}]
