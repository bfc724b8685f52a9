# What the three services' pods have in common. Each names its container `service`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      labels:
        app.kubernetes.io/name: backstory
    spec:
      automountServiceAccountToken: false
      # They would be variables named BACKSTORY_*.
      enableServiceLinks: false
      # The pause before SIGTERM, then BACKSTORY_DRAIN_SECONDS, and a margin.
      terminationGracePeriodSeconds: 140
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
      containers:
        - name: service
          envFrom:
            - configMapRef:
                name: backstory
          env:
            - name: BACKSTORY_PEER_TOKEN
              valueFrom:
                secretKeyRef: {name: backstory-peers, key: token}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 8080}
          # /livez answers while a model is still loading, so a minute is enough.
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Keeps serving until the Service and DNS have dropped this pod.
            preStop:
              sleep: {seconds: 10}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tls
          secret: {secretName: backstory-tls, defaultMode: 0440}
        - name: tmp
          emptyDir: {}
