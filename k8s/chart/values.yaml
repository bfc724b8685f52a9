# The names of the objects are fixed, so give each release a namespace of its own.

image:
  # Where you pushed the three images, such as registry.example.com/team.
  registry: ""
  # By default the chart's appVersion.
  tag: ""
  pullSecrets: []

# BACKSTORY_* variables for every service; each reads those that it knows. A change rolls the pods.
settings: {}

# The chart only names Secrets, so no upgrade or rollback can replace one. k8s/create-secrets.sh
# makes these four.
secrets:
  # `api-keys`: one key a line.
  apiKeys: backstory-credentials
  # `token`: by which the services know each other.
  peerToken: backstory-peers
  # `key`: without it neither the database nor a backup can be opened, so keep a copy.
  serverKey: backstory-server-key
  # `tls.crt`, `tls.key` and `ca.crt`, for backstory-gateway, backstory-memory and backstory-inference.
  tls: backstory-tls

database:
  # A Secret that has the URL under `uri`. CloudNativePG makes the one of this name.
  secret: backstory-postgres-app
  # Where the memory service may connect: Postgres and PgBouncer.
  ports: [5432, 6432]
  # Needs the CloudNativePG operator. Uninstalling the chart leaves the cluster and its data.
  cloudNativePG:
    enabled: false
    instances: 3
    # The `standard` images carry pgvector.
    image: ghcr.io/cloudnative-pg/postgresql:18-standard-trixie
    storage: 50Gi
    resources:
      requests: {cpu: "2", memory: 4Gi}
      limits: {memory: 4Gi}
    backups:
      # The `configuration` of an ObjectStore of the Barman Cloud plugin, as in ci/backups-values.yaml.
      # It gets the backups and the write-ahead log. Without one, no backup is taken.
      objectStore: {}
      # With seconds first.
      schedule: "0 0 3 * * *"
      # An erased user stays in the backups for this long.
      retention: 30d

gateway:
  replicas: {min: 2, max: 10}
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 1Gi}
  # Whether it may reach the internet by HTTPS, as for a JWKS.
  internet: false
  # More rules for its NetworkPolicy, as for a collector of traces.
  egress: []
  # These go into the pod as they are.
  env: []
  volumes: []
  volumeMounts: []
  nodeSelector: {}
  tolerations: []

memory:
  replicas: {min: 2, max: 8}
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 2560Mi}
  # The default embedder is in the image. Another one, a reranker or a tokenizer is downloaded.
  internet: false
  egress: []
  env: []
  volumes: []
  volumeMounts: []
  nodeSelector: {}
  tolerations: []

inference:
  # cpu, gpu or upstream.
  mode: cpu
  # A repository or a mounted file; by default Qwen/Qwen2.5-1.5B-Instruct-GGUF. With an upstream, its
  # name for the model.
  model: ""
  upstream:
    # An OpenAI-compatible server. One inside the cluster also needs a rule in `egress`.
    url: ""
    # A Secret that has its key under `api-key`, if it takes one.
    secret: backstory-upstream
  replicas: {min: 2, max: 4}
  # Each mode has defaults for these two.
  resources: {}
  storage: ""
  # For the model or its tokenizer, and for a hosted upstream.
  internet: true
  egress: []
  env: []
  volumes: []
  volumeMounts: []
  nodeSelector: {}
  tolerations: []

ingress:
  enabled: false
  host: ""
  className: ""
  # A Secret with the host's certificate.
  tlsSecret: ""
  # The gateway speaks HTTPS, streams its answers, and takes requests of 32 MiB.
  annotations:
    nginx.ingress.kubernetes.io/backend-protocol: HTTPS
    nginx.ingress.kubernetes.io/proxy-body-size: 32m
    nginx.ingress.kubernetes.io/proxy-read-timeout: "300"

monitoring:
  # The namespace that Prometheus runs in, which alone may read the inner services' metrics.
  namespace: monitoring
  # These two need the Prometheus operator.
  podMonitor: false
  rules: false
  # A ConfigMap for Grafana's sidecar.
  dashboard: false
  # The labels by which your Prometheus selects monitors and rules.
  labels: {}
