{{/* The three services' common parts. Each takes a dict of `top`, the chart's context, and `name`. */}}

{{- define "backstory.image" -}}
{{- $image := .top.Values.image }}
{{- with $image.registry }}{{ trimSuffix "/" . }}/{{ end -}}
backstory-{{ .name }}:{{ $image.tag | default .top.Chart.AppVersion }}{{ with .variant }}-{{ . }}{{ end }}
{{- end }}

{{- define "backstory.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{/* `own` is YAML with what only this service has: its env, volumes, resources and so on. */}}
{{- define "backstory.pods" -}}
{{- $given := get .top.Values .name }}
{{- $own := fromYaml .own }}
{{- $scheme := eq .name "gateway" | ternary "HTTPS" "HTTP" }}
{{- $settings := include "backstory.settings" .top }}
selector:
  matchLabels:
    app.kubernetes.io/component: {{ .name }}
template:
  metadata:
    labels:
      app.kubernetes.io/name: backstory
      app.kubernetes.io/component: {{ .name }}
    annotations:
      checksum/settings: {{ sha256sum $settings | trunc 16 | quote }}
  spec:
    automountServiceAccountToken: false
    # They would be variables named BACKSTORY_*.
    enableServiceLinks: false
    # The pause before SIGTERM, then the drain, and a margin.
    terminationGracePeriodSeconds: {{ (fromYaml $settings).BACKSTORY_DRAIN_SECONDS | float64 | int | add 20 }}
    securityContext:
      runAsNonRoot: true
      runAsUser: 10001
      runAsGroup: 10001
      fsGroup: 10001
      fsGroupChangePolicy: OnRootMismatch
      seccompProfile:
        type: RuntimeDefault
    topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: backstory
        matchLabelKeys: [app.kubernetes.io/component]
    {{- with .top.Values.image.pullSecrets }}
    imagePullSecrets:
      {{- range . }}
      - name: {{ quote . }}
      {{- end }}
    {{- end }}
    {{- with $given.nodeSelector }}
    nodeSelector: {{- toYaml . | nindent 6 }}
    {{- end }}
    {{- with concat ($own.tolerations | default list) $given.tolerations }}
    tolerations: {{- toYaml . | nindent 6 }}
    {{- end }}
    {{- with $own.initContainers }}
    initContainers: {{- toYaml . | nindent 6 }}
    {{- end }}
    containers:
      - name: service
        image: {{ include "backstory.image" (dict "top" .top "name" .name "variant" $own.variant) }}
        command: [python, -m, backstory_{{ .name }}]
        envFrom:
          - configMapRef:
              name: backstory
        env:
          - name: BACKSTORY_PEER_TOKEN
            valueFrom:
              secretKeyRef: {name: {{ quote .top.Values.secrets.peerToken }}, key: token}
          {{- concat $own.env $given.env | toYaml | nindent 10 }}
        ports:
          - {name: grpc, containerPort: 50051}
          - {name: http, containerPort: 8080}
        # /livez answers while a model is still loading, so a minute is enough.
        startupProbe:
          httpGet: {path: /livez, port: http, scheme: {{ $scheme }}}
          periodSeconds: 2
          failureThreshold: 30
        livenessProbe:
          httpGet: {path: /livez, port: http, scheme: {{ $scheme }}}
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
          periodSeconds: 5
          timeoutSeconds: 5
        lifecycle:
          # Keeps serving until the Service and DNS have dropped this pod.
          preStop:
            sleep: {seconds: 10}
        {{- include "backstory.confined" . | nindent 8 }}
        resources: {{- $given.resources | default $own.resources | toYaml | nindent 10 }}
        volumeMounts:
          - {name: tls, mountPath: /tls, readOnly: true}
          - {name: tmp, mountPath: /tmp}
          {{- concat $own.volumeMounts $given.volumeMounts | toYaml | nindent 10 }}
    volumes:
      - name: tls
        secret: {secretName: {{ quote .top.Values.secrets.tls }}, defaultMode: 0440}
      - name: tmp
        emptyDir: {}
      {{- with concat ($own.volumes | default list) $given.volumes }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
{{- end }}

{{/* A disruption budget and an autoscaler, for a workload of this `kind`. */}}
{{- define "backstory.scaling" -}}
{{- $replicas := (get .top.Values .name).replicas -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: backstory-{{ .name }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/component: {{ .name }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: backstory-{{ .name }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: {{ .kind }}, name: backstory-{{ .name }}}
  minReplicas: {{ $replicas.min }}
  maxReplicas: {{ max $replicas.min $replicas.max }}
  metrics:
    {{- if .byRequests }}
    # CPU says little about a GPU's load. This metric needs prometheus-adapter or the like;
    # without one the replicas stay at their minimum.
    - type: Pods
      pods:
        metric: {name: backstory_inference_running_requests}
        target: {type: AverageValue, averageValue: "24"}
    {{- else }}
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
    {{- end }}
{{- end }}

{{/* Headless, so that DNS names every replica and each user keeps to one. */}}
{{- define "backstory.innerService" -}}
apiVersion: v1
kind: Service
metadata:
  name: backstory-{{ .name }}
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/component: {{ .name }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
{{- end }}
