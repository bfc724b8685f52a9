# Generated from k8s/chart by `make manifests`.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: backstory-postgres
  annotations:
    helm.sh/resource-policy: keep
spec:
  podSelector:
    matchLabels:
      cnpg.io/cluster: backstory-postgres
  policyTypes:
  - Ingress
  ingress:
  - from:
    - podSelector:
        matchLabels:
          app.kubernetes.io/component: memory
    ports:
    - port: 5432
  - from:
    - podSelector:
        matchLabels:
          cnpg.io/cluster: backstory-postgres
    - namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values:
          - cnpg-system
          - monitoring
---
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata:
  name: backstory-postgres
  annotations:
    helm.sh/resource-policy: keep
spec:
  instances: 3
  imageName: ghcr.io/cloudnative-pg/postgresql:18-standard-trixie
  bootstrap:
    initdb:
      database: backstory
      owner: backstory
      dataChecksums: true
      postInitApplicationSQL:
      - CREATE EXTENSION vector
  postgresql:
    synchronous:
      method: any
      number: 1
    parameters:
      max_connections: '200'
      shared_buffers: 1GB
      log_min_error_statement: panic
      log_error_verbosity: terse
    pg_hba:
    - hostnossl all all all reject
  resources:
    limits:
      memory: 4Gi
    requests:
      cpu: '2'
      memory: 4Gi
  storage:
    size: 50Gi
  plugins:
  - name: barman-cloud.cloudnative-pg.io
    isWALArchiver: true
    parameters:
      barmanObjectName: backstory-postgres
---
apiVersion: barmancloud.cnpg.io/v1
kind: ObjectStore
metadata:
  name: backstory-postgres
  annotations:
    helm.sh/resource-policy: keep
spec:
  retentionPolicy: 30d
  configuration:
    destinationPath: s3://your-bucket/backstory
    s3Credentials:
      accessKeyId:
        key: access-key-id
        name: backstory-backups
      secretAccessKey:
        key: secret-access-key
        name: backstory-backups
---
apiVersion: postgresql.cnpg.io/v1
kind: ScheduledBackup
metadata:
  name: backstory-postgres
spec:
  cluster:
    name: backstory-postgres
  schedule: 0 0 3 * * *
  immediate: true
  method: plugin
  pluginConfiguration:
    name: barman-cloud.cloudnative-pg.io
