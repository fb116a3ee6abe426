apiVersion: v1
kind: Service
metadata:
  name: blocksight-valkey
  labels:
    app.kubernetes.io/part-of: blocksight
spec:
  selector:
    app.kubernetes.io/name: blocksight-valkey
  ports:
    - name: redis
      port: 6379
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: blocksight-valkey
  labels:
    app.kubernetes.io/part-of: blocksight
spec:
  serviceName: blocksight-valkey
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: blocksight-valkey
  template:
    metadata:
      labels:
        app.kubernetes.io/name: blocksight-valkey
        app.kubernetes.io/part-of: blocksight
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: valkey
          image: valkey/valkey:9.1.0
          command: [valkey-server]
          args:
            - --requirepass
            - $(HISTORY_PASSWORD)
            - --dir
            - /data
            # A snapshot every five minutes: a crash costs that much of thirty days' counts.
            - --save
            - 300 1
            - --maxmemory
            - 2gb
            # When memory is full, the oldest days go first.
            - --maxmemory-policy
            - volatile-ttl
          env:
            - name: HISTORY_PASSWORD
              valueFrom:
                secretKeyRef: {name: blocksight-history, key: password}
          ports:
            - name: redis
              containerPort: 6379
          readinessProbe:
            tcpSocket:
              port: 6379
            periodSeconds: 2
          livenessProbe:
            tcpSocket:
              port: 6379
            initialDelaySeconds: 10
            failureThreshold: 6
          resources:
            requests:
              cpu: 250m
              memory: 2Gi
            limits:
              # Twice maxmemory: a snapshot forks the server.
              memory: 4Gi
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: data
              mountPath: /data
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 5Gi
---
# Whoever can write history can sway verdicts.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: blocksight-valkey
  labels:
    app.kubernetes.io/part-of: blocksight
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: blocksight-valkey
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/part-of: blocksight
      ports:
        - port: 6379
