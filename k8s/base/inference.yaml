# A StatefulSet only for its volumes: each replica downloads its model once.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: backstory-inference
spec:
  serviceName: backstory-inference
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/component: inference
  template:
    metadata:
      labels:
        app.kubernetes.io/component: inference
    spec:
      containers:
        - name: service
          image: backstory-inference:0.2.0
          command: [python, -m, backstory_inference]
          volumeMounts:
            - {name: cache, mountPath: /cache}
  volumeClaimTemplates:
    - metadata:
        name: cache
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: backstory-inference
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/component: inference
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: backstory-inference
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/component: inference
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: backstory-inference
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: backstory-inference}
  minReplicas: 2
  maxReplicas: 4
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
