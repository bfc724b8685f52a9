{{- define "backstory.gateway" -}}
env:
  # A file, so that keys can change without a restart.
  - {name: BACKSTORY_API_KEYS_FILE, value: /credentials/api-keys}
volumeMounts:
  - {name: credentials, mountPath: /credentials, readOnly: true}
volumes:
  - name: credentials
    secret: {secretName: {{ quote .Values.secrets.apiKeys }}, defaultMode: 0440}
{{- end }}
{{- $service := dict "top" . "name" "gateway" "kind" "Deployment" "own" (include "backstory.gateway" .) -}}

apiVersion: apps/v1
kind: Deployment
metadata:
  name: backstory-gateway
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  {{- include "backstory.pods" $service | indent 2 }}
---
apiVersion: v1
kind: Service
metadata:
  name: backstory-gateway
spec:
  selector:
    app.kubernetes.io/component: gateway
  ports:
    - {name: http, port: 8080, targetPort: http, appProtocol: https}
    - {name: grpc, port: 50051, targetPort: grpc}
---
{{ include "backstory.scaling" $service }}
