# Set serverAddress to your Prometheus. Where it scrapes blocksight in several namespaces, add this
# one's label to both queries. KEDA follows whichever metric asks for more pods, so CPU still scales
# them up while Prometheus is away.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: censorship-classifier
  annotations:
    serving.kserve.io/deploymentMode: Standard
    serving.kserve.io/autoscalerClass: keda
    autoscaling.knative.dev/target-utilization-percentage: null
spec:
  transformer:
    scaleMetric: null
    scaleTarget: null
    terminationGracePeriodSeconds: 75
    autoScaling:
      metrics:
        - type: External
          external:
            metric:
              backend: prometheus
              serverAddress: http://prometheus.monitoring:9090
              query: sum(avg_over_time(blocksight_requests_in_flight{component="transformer"}[1m]))
            target: {type: Value, value: "1.5"} # for each pod
        - type: Resource
          resource:
            name: cpu
            target: {type: Utilization, averageUtilization: 70}
  predictor:
    scaleMetric: null
    scaleTarget: null
    terminationGracePeriodSeconds: 75
    autoScaling:
      metrics:
        - type: External
          external:
            metric:
              backend: prometheus
              serverAddress: http://prometheus.monitoring:9090
              query: sum(avg_over_time(blocksight_requests_in_flight{component="predictor"}[1m]))
            target: {type: Value, value: "1.5"} # for each pod
        - type: Resource
          resource:
            name: cpu
            target: {type: Utilization, averageUtilization: 70}
