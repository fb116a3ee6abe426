# Sends a tenth of the predictor's calls to a new model. Knative mode only, and only over a service that
# is already ready: with no earlier revision, the new model gets every call.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: InferenceService
    patch: |-
      - op: add
        path: /spec/predictor/canaryTrafficPercent
        value: 10
      # A folder that holds model.onnx, in any store that KServe reads: pvc://, s3://, gs://.
      - op: add
        path: /spec/predictor/containers/0/env/-
        value: {name: STORAGE_URI, value: "pvc://blocksight-models/candidate"}
