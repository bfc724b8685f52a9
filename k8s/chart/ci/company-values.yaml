# With an ingress and monitoring, and no way to the internet.
image:
  registry: registry.example.com/team
  pullSecrets: [registry]
settings:
  BACKSTORY_RETENTION_DAYS: 730
  BACKSTORY_MAX_REQUEST_BYTES: 8388608
database:
  cloudNativePG:
    enabled: true
inference:
  internet: false
  model: /models/model.gguf
  volumes:
    - name: models
      persistentVolumeClaim: {claimName: models, readOnly: true}
  volumeMounts:
    - {name: models, mountPath: /models, readOnly: true}
ingress:
  enabled: true
  host: memory.example.com
  tlsSecret: memory-example-com
monitoring:
  podMonitor: true
  rules: true
  dashboard: true
  labels: {release: prometheus}
