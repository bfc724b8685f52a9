{{- define "backstory.inference" -}}
{{- $given := .Values.inference }}
{{- $usual := eq $given.mode "upstream" | ternary "" "Qwen/Qwen2.5-1.5B-Instruct-GGUF" -}}
volumeMounts:
  - {name: cache, mountPath: /cache}
env:
  - {name: BACKSTORY_MODEL, value: {{ $given.model | default .Values.settings.BACKSTORY_MODEL | default $usual | required "give inference.model" | quote }}}
{{- if eq $given.mode "cpu" }}
  - {name: BACKSTORY_MODEL_DEVICE, value: cpu}
variant: cpu
# llama.cpp takes a thread for each core of the limit.
resources:
  requests: {cpu: "4", memory: 4Gi}
  limits: {cpu: "4", memory: 6Gi}
{{- else if eq $given.mode "gpu" }}
  # Fails without a GPU, where `auto` would quietly use the CPU.
  - {name: BACKSTORY_MODEL_DEVICE, value: gpu}
  - {name: BACKSTORY_MODEL_SLOTS, value: {{ .Values.settings.BACKSTORY_MODEL_SLOTS | default 32 | int | quote }}}
  - {name: BACKSTORY_MODEL_KV_TOKENS, value: {{ .Values.settings.BACKSTORY_MODEL_KV_TOKENS | default 65536 | int | quote }}}
variant: cuda
tolerations:
  - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
resources:
  requests: {cpu: "2", memory: 6Gi}
  limits: {memory: 8Gi, nvidia.com/gpu: 1}
{{- else }}
  - {name: BACKSTORY_UPSTREAM_URL, value: {{ required "give inference.upstream.url" $given.upstream.url | quote }}}
  - name: BACKSTORY_UPSTREAM_API_KEY
    valueFrom:
      secretKeyRef: {name: {{ quote $given.upstream.secret }}, key: api-key, optional: true}
variant: upstream
resources:
  requests: {cpu: 500m, memory: 512Mi}
  limits: {memory: 1Gi}
{{- end }}
{{- end }}
{{- $mode := .Values.inference.mode }}
{{- $service := dict "top" . "name" "inference" "kind" "StatefulSet" "byRequests" (eq $mode "gpu") "own" (include "backstory.inference" .) -}}

# A StatefulSet only for its volumes: each replica downloads its model once.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: backstory-inference
spec:
  serviceName: backstory-inference
  podManagementPolicy: Parallel
  {{- include "backstory.pods" $service | indent 2 }}
  volumeClaimTemplates:
    - metadata:
        name: cache
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          # With an upstream, only a tokenizer is cached.
          requests: {storage: {{ .Values.inference.storage | default (eq $mode "upstream" | ternary "1Gi" "20Gi") }}}
---
{{ include "backstory.innerService" $service }}
---
{{ include "backstory.scaling" $service }}
