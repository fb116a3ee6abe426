# Behind a cluster IP, one gRPC connection sticks to one pod. This name resolves to every ready
# predictor pod instead, and the transformer calls them in turn.
apiVersion: v1
kind: Service
metadata:
  name: censorship-classifier-predictor-pods
  labels:
    app.kubernetes.io/part-of: blocksight
spec:
  clusterIP: None
  selector:
    serving.kserve.io/inferenceservice: censorship-classifier
    component: predictor
  ports:
    - name: grpc
      port: 8081
