apiVersion: apps/v1
kind: Deployment
metadata:
  name: blocksight-worker
  labels:
    app.kubernetes.io/part-of: blocksight
spec:
  # No `replicas`: KEDA owns the count, and each apply would reset it.
  selector:
    matchLabels:
      app.kubernetes.io/name: blocksight-worker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: blocksight-worker
        app.kubernetes.io/part-of: blocksight
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8082"
        prometheus.io/path: /metrics
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      containers:
        - name: worker
          image: blocksight-transformer:0.1.0
          command: [blocksight, worker]
          env:
            - name: BLOCKSIGHT_BROKER
              valueFrom:
                secretKeyRef: {name: blocksight-broker, key: url}
            - name: BLOCKSIGHT_HTTP_PORT
              value: "8082"
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            # Knative's gateway routes by this name, and knows it only with the namespace.
            - name: BLOCKSIGHT_PREDICTOR_HOST
              value: censorship-classifier-predictor.$(POD_NAMESPACE):80
            - name: HISTORY_PASSWORD
              valueFrom:
                secretKeyRef: {name: blocksight-history, key: password}
            - name: BLOCKSIGHT_HISTORY
              value: redis://:$(HISTORY_PASSWORD)@blocksight-valkey:6379/0
          ports:
            - name: http
              containerPort: 8082
          readinessProbe:
            httpGet:
              path: /v2/health/ready
              port: 8082
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet:
              path: /v2/health/live
              port: 8082
            initialDelaySeconds: 10
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests:
              cpu: "1"
              memory: 256Mi
            limits:
              cpu: "1"
              memory: 512Mi
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: state
              mountPath: /var/lib/blocksight
      volumes:
        - name: state
          emptyDir: {}
