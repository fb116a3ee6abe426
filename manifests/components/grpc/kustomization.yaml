# gRPC in, in place of REST: Knative routes one port a pod. Not for Standard mode, which serves both.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: InferenceService
    patch: |-
      - op: replace
        path: /spec/transformer/containers/0/ports
        value: [{name: h2c, containerPort: 8081, protocol: TCP}]
      - op: remove
        path: /spec/transformer/containers/0/readinessProbe/httpGet
      - op: add
        path: /spec/transformer/containers/0/readinessProbe/grpc
        value: {port: 8081}
      - op: remove
        path: /spec/transformer/containers/0/livenessProbe/httpGet
      - op: add
        path: /spec/transformer/containers/0/livenessProbe/grpc
        value: {port: 8081, service: liveness}
