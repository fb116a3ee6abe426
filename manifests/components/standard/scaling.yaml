# Set serverAddress to your Prometheus. Where it scrapes blocksight in several namespaces, add this
# one's label to both queries. KEDA follows whichever metric asks for more pods, so CPU still scales
# them up while Prometheus is away.
#
# Seconds spent on requests, per second, are the mean number of requests in flight. Unlike a gauge, this
# misses nothing between scrapes a minute apart. `max by (instance)` counts a pod once, although Prometheus
# may scrape it through its Services too.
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
    annotations:
      serving.knative.dev/progress-deadline: null
    scaleMetric: null
    scaleTarget: null
    containerConcurrency: null
    terminationGracePeriodSeconds: 75
    autoScaling:
      metrics:
        - type: External
          external:
            metric:
              backend: prometheus
              serverAddress: http://prometheus.monitoring:9090
              query: sum(max by (instance, protocol) (rate(blocksight_request_seconds_sum{component="transformer"}[3m])))
            target: {type: Value, value: "1.5"} # for each pod
        - type: Resource
          resource:
            name: cpu
            target: {type: Utilization, averageUtilization: 70}
  predictor:
    scaleMetric: null
    scaleTarget: null
    containerConcurrency: null
    terminationGracePeriodSeconds: 75
    autoScaling:
      metrics:
        - type: External
          external:
            metric:
              backend: prometheus
              serverAddress: http://prometheus.monitoring:9090
              query: sum(max by (instance, protocol) (rate(blocksight_request_seconds_sum{component="predictor"}[3m])))
            target: {type: Value, value: "1.5"} # for each pod
        - type: Resource
          resource:
            name: cpu
            target: {type: Utilization, averageUtilization: 70}
