# KServe's Standard mode: no Knative, REST and gRPC both exposed, scaled by KEDA.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - predictor-pods.yaml
patches:
  - target:
      kind: InferenceService
    path: scaling.yaml
  - target:
      kind: InferenceService
    patch: |-
      # The first port becomes the Service's port 80; the second keeps its number.
      - op: replace
        path: /spec/transformer/containers/0/ports
        value:
          - {name: http, containerPort: 8080, protocol: TCP}
          - {name: grpc, containerPort: 8081, protocol: TCP}
      - op: replace
        path: /spec/predictor/containers/0/ports
        value:
          - {name: http, containerPort: 8080, protocol: TCP}
          - {name: grpc, containerPort: 8081, protocol: TCP}
      # An argument, not a variable: the controller's own --predictor_host would beat a variable.
      - op: add
        path: /spec/transformer/containers/0/args/-
        value: --predictor_host=censorship-classifier-predictor-pods:8081
      # A stopping pod goes on answering until the Service has dropped it.
      - op: add
        path: /spec/transformer/containers/0/env/-
        value: {name: BLOCKSIGHT_DRAIN_DELAY_SECONDS, value: "5"}
      # The predictor's callers find it by DNS, which may be 30 s stale, and stay connected to a pod that
      # says it is not ready. So it stays ready until DNS has dropped it, and then closes at once.
      - op: add
        path: /spec/predictor/containers/0/lifecycle
        value: {preStop: {exec: {command: [sleep, "35"]}}}
      - op: add
        path: /spec/predictor/containers/0/env/-
        value: {name: BLOCKSIGHT_DRAIN_DELAY_SECONDS, value: "0"}
  - target:
      kind: Deployment
      name: blocksight-worker
    patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: blocksight-worker
      spec:
        template:
          spec:
            containers:
              - name: worker
                env:
                  - name: BLOCKSIGHT_PREDICTOR_HOST
                    value: censorship-classifier-predictor-pods:8081
