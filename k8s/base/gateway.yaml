apiVersion: apps/v1
kind: Deployment
metadata:
  name: backstory-gateway
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/component: gateway
  template:
    metadata:
      labels:
        app.kubernetes.io/component: gateway
    spec:
      containers:
        - name: service
          image: backstory-gateway:0.2.0
          command: [python, -m, backstory_gateway]
          env:
            # A file, so that keys can change without a restart.
            - {name: BACKSTORY_API_KEYS_FILE, value: /credentials/api-keys}
          startupProbe:
            httpGet: {scheme: HTTPS}
          livenessProbe:
            httpGet: {scheme: HTTPS}
          readinessProbe:
            httpGet: {scheme: HTTPS}
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: credentials, mountPath: /credentials, readOnly: true}
      volumes:
        - name: credentials
          secret: {secretName: backstory-credentials, defaultMode: 0440}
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
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: backstory-gateway
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: backstory-gateway}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
