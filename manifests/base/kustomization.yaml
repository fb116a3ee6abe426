# ../inferenceservice.yaml links to the file here, because kustomize refuses a base that holds its overlays.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - inferenceservice.yaml
