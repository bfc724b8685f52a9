{{- define "backstory.defaultSettings" -}}
BACKSTORY_HOST: 0.0.0.0
BACKSTORY_GRPC_PORT: 50051
BACKSTORY_HTTP_PORT: 8080
BACKSTORY_MEMORY_ADDRESS: dns:///backstory-memory:50051
BACKSTORY_INFERENCE_ADDRESS: dns:///backstory-inference:50051
BACKSTORY_TLS_CERT: /tls/tls.crt
BACKSTORY_TLS_KEY: /tls/tls.key
BACKSTORY_TLS_CA: /tls/ca.crt
# Long enough for a streamed answer.
BACKSTORY_DRAIN_SECONDS: 120
BACKSTORY_MIGRATE_AT_START: false
{{- end }}

{{- define "backstory.settings" -}}
{{- $defaults := include "backstory.defaultSettings" . | fromYaml }}
{{- range $name, $value := mergeOverwrite $defaults .Values.settings }}
{{- /* Go would print a large number with an exponent, which JSON doesn't. */}}
{{ $name }}: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
{{- end }}
{{- end -}}

apiVersion: v1
kind: ConfigMap
metadata:
  name: backstory
data: {{- include "backstory.settings" . | indent 2 }}
