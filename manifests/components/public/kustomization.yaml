# A route from outside the cluster, for callers with the token. It includes components/token, so list
# only one of the two, after components/worker.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
  - ../token
patches:
  - target:
      kind: InferenceService
    patch: |-
      - {op: remove, path: /metadata/labels/networking.knative.dev~1visibility}
      - {op: remove, path: /metadata/labels/networking.kserve.io~1visibility}
