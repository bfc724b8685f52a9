{{- $given := .Values.database.cloudNativePG }}
{{- if $given.enabled }}
# The operator puts this cluster's URL in the Secret backstory-postgres-app.
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata:
  name: backstory-postgres
  annotations:
    helm.sh/resource-policy: keep
spec:
  instances: {{ $given.instances }}
  imageName: {{ quote $given.image }}
  {{- with .Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  bootstrap:
    initdb:
      database: backstory
      owner: backstory
      dataChecksums: true
      postInitApplicationSQL:
        - CREATE EXTENSION vector
  postgresql:
    {{- if gt (int $given.instances) 1 }}
    # A write is acknowledged once a standby has it too, so a failover loses none.
    synchronous:
      method: any
      number: 1
    {{- end }}
    parameters:
      max_connections: "200"
      shared_buffers: 1GB
      # A failed statement, and an error's detail, may quote what a user wrote.
      log_min_error_statement: panic
      log_error_verbosity: terse
    pg_hba:
      - hostnossl all all all reject
  resources: {{- toYaml $given.resources | nindent 4 }}
  storage:
    size: {{ $given.storage }}
{{- with $given.backups.objectStore }}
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
  retentionPolicy: {{ quote $given.backups.retention }}
  configuration: {{- toYaml . | nindent 4 }}
---
apiVersion: postgresql.cnpg.io/v1
kind: ScheduledBackup
metadata:
  name: backstory-postgres
spec:
  cluster:
    name: backstory-postgres
  schedule: {{ quote $given.backups.schedule }}
  immediate: true
  method: plugin
  pluginConfiguration:
    name: barman-cloud.cloudnative-pg.io
{{- end }}
---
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
              - key: kubernetes.io/metadata.name
                operator: In
                values: [cnpg-system, {{ quote .Values.monitoring.namespace }}]
{{- end }}
