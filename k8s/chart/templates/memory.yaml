{{- define "backstory.databaseUrl" -}}
name: BACKSTORY_DATABASE_URL
valueFrom:
  secretKeyRef: {name: {{ quote .Values.database.secret }}, key: uri}
{{- end }}

{{- define "backstory.memory" -}}
# Migrations take a lock and are safe to repeat, so every new pod can ask for them.
initContainers:
  - name: migrate
    image: {{ include "backstory.image" (dict "top" . "name" "memory") }}
    command: [backstory, migrate]
    env:
      - {{- include "backstory.databaseUrl" . | nindent 8 }}
    resources:
      requests: {cpu: 100m, memory: 256Mi}
      limits: {memory: 512Mi}
    {{- include "backstory.confined" . | nindent 4 }}
    {{- with .Values.memory.volumeMounts }}
    # The URL may name a certificate in one of them.
    volumeMounts: {{- toYaml . | nindent 6 }}
    {{- end }}
env:
  - {{- include "backstory.databaseUrl" . | nindent 4 }}
  - name: BACKSTORY_SERVER_KEY
    valueFrom:
      secretKeyRef: {name: {{ quote .Values.secrets.serverKey }}, key: key}
volumeMounts:
  - {name: cache, mountPath: /cache}
volumes:
  - name: cache
    emptyDir: {}
{{- end }}
{{- $service := dict "top" . "name" "memory" "kind" "Deployment" "own" (include "backstory.memory" .) -}}

apiVersion: apps/v1
kind: Deployment
metadata:
  name: backstory-memory
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  {{- include "backstory.pods" $service | indent 2 }}
---
{{ include "backstory.innerService" $service }}
---
{{ include "backstory.scaling" $service }}
