{{- define "backstory.egress" -}}
{{- range .ports }}
- ports: [{port: {{ . }}}]
{{- end }}
{{- if .given.internet }}
- to:
    - ipBlock:
        cidr: 0.0.0.0/0
        except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
  ports: [{port: 443}]
{{- end }}
{{- end -}}

# Selecting a pod closes it in both directions; the rules here are then all that it may do.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: backstory
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: backstory
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ quote .Values.monitoring.namespace }}
      ports: [{port: 8080}]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    # Each other, as far as the receiver's policy allows.
    - to:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: backstory
      ports: [{port: 50051}]
{{- $callers := dict "gateway" list "memory" (list "gateway") "inference" (list "gateway" "memory") }}
{{- range $name := list "gateway" "memory" "inference" }}
{{- $given := get $.Values $name }}
{{- $ports := eq $name "memory" | ternary $.Values.database.ports list }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: backstory-{{ $name }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/component: {{ $name }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- with get $callers $name }}
    - from:
        - podSelector:
            matchExpressions:
              - {key: app.kubernetes.io/component, operator: In, values: {{ toJson . }}}
      ports: [{port: 50051}]
    {{- else }}
    - ports: [{port: 8080}, {port: 50051}]
    {{- end }}
  {{- with include "backstory.egress" (dict "given" $given "ports" $ports) }}
  egress: {{- indent 4 . }}
  {{- end }}
{{- with $given.egress }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: backstory-{{ eq $name "inference" | ternary "upstream" (print $name "-egress") }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/component: {{ $name }}
  policyTypes: [Egress]
  egress: {{- toYaml . | nindent 4 }}
{{- end }}
{{- end }}
