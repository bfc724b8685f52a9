# Generated from k8s/chart by `make manifests`.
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
apiVersion: v1
kind: Service
metadata:
  name: backstory-memory
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/component: memory
  ports:
  - name: grpc
    port: 50051
    targetPort: grpc
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: backstory-memory
spec:
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/component: memory
  template:
    metadata:
      labels:
        app.kubernetes.io/name: backstory
        app.kubernetes.io/component: memory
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
      initContainers:
      - command:
        - backstory
        - migrate
        env:
        - name: BACKSTORY_DATABASE_URL
          valueFrom:
            secretKeyRef:
              key: uri
              name: backstory-postgres-app
        image: backstory-memory:0.3.0
        name: migrate
        resources:
          limits:
            memory: 512Mi
          requests:
            cpu: 100m
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
      containers:
      - name: service
        image: backstory-memory:0.3.0
        command:
        - python
        - -m
        - backstory_memory
        envFrom:
        - configMapRef:
            name: backstory
        env:
        - name: BACKSTORY_PEER_TOKEN
          valueFrom:
            secretKeyRef:
              name: backstory-peers
              key: token
        - name: BACKSTORY_DATABASE_URL
          valueFrom:
            secretKeyRef:
              key: uri
              name: backstory-postgres-app
        - name: BACKSTORY_SERVER_KEY
          valueFrom:
            secretKeyRef:
              key: key
              name: backstory-server-key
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
            memory: 2560Mi
          requests:
            cpu: '1'
            memory: 2Gi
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
      - emptyDir: {}
        name: cache
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: backstory-memory
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: backstory-memory
  minReplicas: 2
  maxReplicas: 8
  metrics:
  - type: Resource
    resource:
      name: cpu
      target:
        type: Utilization
        averageUtilization: 70
