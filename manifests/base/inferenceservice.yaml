# blocksight in KServe's Knative mode: REST in, gRPC between the transformer and the predictor.
# Applied alone, it needs the two `image` lines to name your copies. With kustomize, set them in
# components/images instead. docs/deployment.md explains the numbers and the variants.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: censorship-classifier
  labels:
    app.kubernetes.io/part-of: blocksight
    # No route from outside the cluster, since what callers send enters history and sways later verdicts.
    # Knative mode reads the first label, and Standard mode the second. overlays/public opens it, with a token.
    networking.knative.dev/visibility: cluster-local
    networking.kserve.io/visibility: cluster-local
  annotations:
    serving.kserve.io/deploymentMode: Knative
    # Each scaleTarget already leaves headroom; Knative would otherwise aim at 70% of it.
    autoscaling.knative.dev/target-utilization-percentage: "100"
    prometheus.io/scrape: "true"
    prometheus.io/port: "8080"
    prometheus.io/path: /metrics
spec:
  transformer:
    annotations:
      # The transformer is not ready until the predictor is. After the default of 10 minutes, Knative would
      # fail this revision for good.
      serving.knative.dev/progress-deadline: 6h
    minReplicas: 1
    maxReplicas: 20
    scaleMetric: concurrency
    # Requests in flight a pod, from `blocksight plan`.
    scaleTarget: 1
    # Knative queues ten times this many and refuses the rest, before a flood costs the pod anything.
    containerConcurrency: 64
    # Longer than the server's own 30 s, so that callers get its error. Also the time a pod has to stop.
    timeout: 90
    automountServiceAccountToken: false
    enableServiceLinks: false
    containers:
      - name: kserve-container
        image: blocksight-transformer:0.1.0
        # The controller adds --model_name, --predictor_host and --http_port.
        args:
          - --predictor_protocol=grpc-v2
        env:
          - name: PROTOCOL
            value: v2
        ports:
          - name: http1
            containerPort: 8080
            protocol: TCP
        readinessProbe:
          httpGet:
            path: /v2/health/ready
            port: 8080
          periodSeconds: 2
          timeoutSeconds: 2
          failureThreshold: 5
        livenessProbe:
          httpGet:
            path: /v2/health/live
            port: 8080
          initialDelaySeconds: 10
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 6
        resources:
          requests:
            cpu: "1"
            memory: 512Mi
          limits:
            cpu: "1"
            memory: 1Gi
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
      # Holds this pod's own history, which ends with the pod. See components/shared-history.
      - name: state
        emptyDir: {}
  predictor:
    minReplicas: 1
    maxReplicas: 5
    scaleMetric: concurrency
    scaleTarget: 1
    containerConcurrency: 128
    timeout: 90
    automountServiceAccountToken: false
    enableServiceLinks: false
    containers:
      - name: kserve-container
        image: blocksight-predictor:0.1.0
        env:
          - name: PROTOCOL
            value: v2
        # Knative routes one port, and `h2c` makes it gRPC. Metrics stay on the pod's port 8080.
        ports:
          - name: h2c
            containerPort: 8081
            protocol: TCP
        readinessProbe:
          grpc:
            port: 8081
          periodSeconds: 2
          timeoutSeconds: 2
          failureThreshold: 5
        livenessProbe:
          grpc:
            port: 8081
            service: liveness
          initialDelaySeconds: 10
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 6
        resources:
          requests:
            cpu: "1"
            # The predictor takes under 256 MB, or up to 400 in a flood over gRPC. A shadow model adds about 60.
            # A pod above its request is among the first to be evicted.
            memory: 384Mi
          limits:
            cpu: "1"
            memory: 768Mi
        securityContext:
          runAsNonRoot: true
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities:
            drop: [ALL]
          seccompProfile:
            type: RuntimeDefault
