apiVersion: apps/v1
kind: Deployment
metadata:
  name: backstory-memory
spec:
  template:
    spec:
      initContainers:
        - name: migrate
          env:
            - name: BACKSTORY_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: backstory-citus, key: uri}
      containers:
        - name: service
          env:
            - name: BACKSTORY_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: backstory-citus, key: uri}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: backstory-memory
spec:
  minReplicas: 3
  # Each has up to 10 connections to the coordinator, and each of those one to every worker.
  maxReplicas: 16
