{{- with .Values.ingress }}
{{- if .enabled }}
{{- $host := required "give ingress.host" .host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: backstory
  annotations: {{- toYaml .annotations | nindent 4 }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $host }}]
      {{- with .tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /metrics
            pathType: Prefix
            backend:
              service: {name: backstory-nowhere, port: {name: http}}
          - path: /
            pathType: Prefix
            backend:
              service: {name: backstory-gateway, port: {name: http}}
---
# It has no pods. /metrics needs no credential, and an Ingress has no other way to leave out a path.
apiVersion: v1
kind: Service
metadata:
  name: backstory-nowhere
spec:
  ports:
    - {name: http, port: 8080}
{{- end }}
{{- end }}
