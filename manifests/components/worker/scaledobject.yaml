apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: blocksight-broker
  labels:
    app.kubernetes.io/part-of: blocksight
spec:
  secretTargetRef:
    - parameter: host
      name: blocksight-broker
      key: url
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: blocksight-worker
  labels:
    app.kubernetes.io/part-of: blocksight
spec:
  scaleTargetRef:
    name: blocksight-worker
  # Never 0: a worker declares the queues, and empties the retry queue, which KEDA does not watch.
  minReplicaCount: 1
  maxReplicaCount: 10
  triggers:
    - type: rabbitmq
      metadata:
        protocol: amqp
        queueName: blocksight.classify
        mode: QueueLength
        # Waiting messages for each worker. Lower it where a message holds many measurements.
        value: "1000"
      authenticationRef:
        name: blocksight-broker
