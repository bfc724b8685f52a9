# Generated from k8s/chart by `make manifests`.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: backstory-gateway
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/component: gateway
---
apiVersion: v1
kind: Service
metadata:
  name: backstory-gateway
spec:
  selector:
    app.kubernetes.io/component: gateway
  ports:
  - name: http
    port: 8080
    targetPort: http
    appProtocol: https
  - name: grpc
    port: 50051
    targetPort: grpc
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: backstory-gateway
spec:
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/component: gateway
  template:
    metadata:
      labels:
        app.kubernetes.io/name: backstory
        app.kubernetes.io/component: gateway
      annotations:
        checksum/settings: 7606cf6cc2733665
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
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
        matchLabelKeys:
        - app.kubernetes.io/component
      containers:
      - name: service
        image: backstory-gateway:0.3.0
        command:
        - python
        - -m
        - backstory_gateway
        envFrom:
        - configMapRef:
            name: backstory
        env:
        - name: BACKSTORY_PEER_TOKEN
          valueFrom:
            secretKeyRef:
              name: backstory-peers
              key: token
        - name: BACKSTORY_API_KEYS_FILE
          value: /credentials/api-keys
        ports:
        - name: grpc
          containerPort: 50051
        - name: http
          containerPort: 8080
        startupProbe:
          httpGet:
            path: /livez
            port: http
            scheme: HTTPS
          periodSeconds: 2
          failureThreshold: 30
        livenessProbe:
          httpGet:
            path: /livez
            port: http
            scheme: HTTPS
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet:
            path: /readyz
            port: http
            scheme: HTTPS
          periodSeconds: 5
          timeoutSeconds: 5
        lifecycle:
          preStop:
            sleep:
              seconds: 10
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        resources:
          limits:
            memory: 1Gi
          requests:
            cpu: 500m
            memory: 256Mi
        volumeMounts:
        - name: tls
          mountPath: /tls
          readOnly: true
        - name: tmp
          mountPath: /tmp
        - mountPath: /credentials
          name: credentials
          readOnly: true
      volumes:
      - name: tls
        secret:
          secretName: backstory-tls
          defaultMode: 288
      - name: tmp
        emptyDir: {}
      - name: credentials
        secret:
          defaultMode: 288
          secretName: backstory-credentials
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: backstory-gateway
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: backstory-gateway
  minReplicas: 2
  maxReplicas: 10
  metrics:
  - type: Resource
    resource:
      name: cpu
      target:
        type: Utilization
        averageUtilization: 70
