{{- $given := .Values.monitoring }}
{{- if $given.podMonitor }}
{{- range $name := list "gateway" "memory" "inference" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: backstory-{{ $name }}
  labels: {{- toYaml $given.labels | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: backstory
      app.kubernetes.io/component: {{ $name }}
  podMetricsEndpoints:
    - port: http
      # The dashboard and the alerts select by the job's name.
      relabelings:
        - {action: replace, targetLabel: job, replacement: backstory-{{ $name }}}
      {{- if eq $name "gateway" }}
      scheme: https
      tlsConfig:
        serverName: backstory-gateway
        ca:
          secret: {name: {{ quote $.Values.secrets.tls }}, key: ca.crt}
      {{- end }}
{{- end }}
{{- end }}
{{- if $given.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: backstory
  labels: {{- toYaml $given.labels | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yml" | nindent 2 }}
{{- end }}
{{- if $given.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: backstory-dashboard
  labels:
    grafana_dashboard: "1"
data:
  backstory.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
