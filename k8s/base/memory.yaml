apiVersion: apps/v1
kind: Deployment
metadata:
  name: backstory-memory
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/component: memory
  template:
    metadata:
      labels:
        app.kubernetes.io/component: memory
    spec:
      # Migrations take a lock and are safe to repeat, so every new pod can ask for them.
      initContainers:
        - name: migrate
          image: backstory-memory:0.2.0
          command: [backstory, migrate]
          env:
            - name: BACKSTORY_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: backstory-postgres-app, key: uri}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      containers:
        - name: service
          image: backstory-memory:0.2.0
          command: [python, -m, backstory_memory]
          env:
            # CloudNativePG makes this Secret. With any other Postgres, you do.
            - name: BACKSTORY_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: backstory-postgres-app, key: uri}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2560Mi}
          volumeMounts:
            - {name: cache, mountPath: /cache}
      volumes:
        - name: cache
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: backstory-memory
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/component: memory
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: backstory-memory
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/component: memory
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: backstory-memory
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: backstory-memory}
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
