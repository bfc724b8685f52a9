# The operator puts this cluster's URL in the Secret backstory-postgres-app.
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata:
  name: backstory-postgres
spec:
  instances: 3
  # The `standard` images carry pgvector.
  imageName: ghcr.io/cloudnative-pg/postgresql:18-standard-trixie
  bootstrap:
    initdb:
      database: backstory
      owner: backstory
      dataChecksums: true
      postInitApplicationSQL:
        - CREATE EXTENSION vector
  postgresql:
    # A write is acknowledged once a standby has it too, so a failover loses none.
    synchronous:
      method: any
      number: 1
    parameters:
      max_connections: "200"
      shared_buffers: 1GB
      # A failed statement, and an error's detail, may quote what a user wrote.
      log_min_error_statement: panic
      log_error_verbosity: terse
    pg_hba:
      - hostnossl all all all reject
  resources:
    requests: {cpu: "2", memory: 4Gi}
    limits: {memory: 4Gi}
  storage:
    size: 50Gi
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: backstory-postgres
spec:
  podSelector:
    matchLabels:
      cnpg.io/cluster: backstory-postgres
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/component: memory
      ports: [{port: 5432}]
    # Replication, the operator, and Prometheus.
    - from:
        - podSelector:
            matchLabels:
              cnpg.io/cluster: backstory-postgres
        - namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: In, values: [cnpg-system, monitoring]}
