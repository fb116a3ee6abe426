# No route from outside the cluster, as in the base. It matters after components/public, or on a copy of the base.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: InferenceService
    patch: |-
      # Knative mode
      - op: add
        path: /metadata/labels/networking.knative.dev~1visibility
        value: cluster-local
      # Standard mode
      - op: add
        path: /metadata/labels/networking.kserve.io~1visibility
        value: cluster-local
