# Generated from k8s/chart by `make manifests`.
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
apiVersion: v1
kind: Service
metadata:
  name: backstory-inference
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/component: inference
  ports:
  - name: grpc
    port: 50051
    targetPort: grpc
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: backstory-inference
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: StatefulSet
    name: backstory-inference
  minReplicas: 2
  maxReplicas: 4
  metrics:
  - type: Resource
    resource:
      name: cpu
      target:
        type: Utilization
        averageUtilization: 70
---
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
        app.kubernetes.io/name: backstory
        app.kubernetes.io/component: inference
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
        image: backstory-inference:0.3.0-cpu
        command:
        - python
        - -m
        - backstory_inference
        envFrom:
        - configMapRef:
            name: backstory
        env:
        - name: BACKSTORY_PEER_TOKEN
          valueFrom:
            secretKeyRef:
              name: backstory-peers
              key: token
        - name: BACKSTORY_MODEL
          value: Qwen/Qwen2.5-1.5B-Instruct-GGUF
        - name: BACKSTORY_MODEL_DEVICE
          value: cpu
        ports:
        - name: grpc
          containerPort: 50051
        - name: http
          containerPort: 8080
        startupProbe:
          httpGet:
            path: /livez
            port: http
            scheme: HTTP
          periodSeconds: 2
          failureThreshold: 30
        livenessProbe:
          httpGet:
            path: /livez
            port: http
            scheme: HTTP
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet:
            path: /readyz
            port: http
            scheme: HTTP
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
            cpu: '4'
            memory: 6Gi
          requests:
            cpu: '4'
            memory: 4Gi
        volumeMounts:
        - name: tls
          mountPath: /tls
          readOnly: true
        - name: tmp
          mountPath: /tmp
        - mountPath: /cache
          name: cache
      volumes:
      - name: tls
        secret:
          secretName: backstory-tls
          defaultMode: 288
      - name: tmp
        emptyDir: {}
  volumeClaimTemplates:
  - metadata:
      name: cache
    spec:
      accessModes:
      - ReadWriteOnce
      resources:
        requests:
          storage: 20Gi
