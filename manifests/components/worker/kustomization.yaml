# Queue workers, scaled by KEDA. They come and go, so they always use components/shared-history.
# List this before components/standard, which points them at the predictor's pods.
# Needs the Secret blocksight-broker, whose key `url` is the broker's amqp:// or amqps:// URL.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - deployment.yaml
  - scaledobject.yaml
