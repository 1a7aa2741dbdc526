# Needs prometheus-adapter, to serve each pod's lag as a custom metric.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: stream-iforest
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: stream-iforest}
  minReplicas: 1
  maxReplicas: 8 # no more than the topic has partitions
  metrics:
    - type: Pods
      pods:
        metric: {name: stream_iforest_consumer_lag}
        target: {type: AverageValue, averageValue: 200k}
  # Each change is a rebalance, and lag is near zero whenever there are just enough replicas.
  behavior:
    scaleUp:
      stabilizationWindowSeconds: 120
    scaleDown:
      stabilizationWindowSeconds: 1800
      policies: [{type: Pods, value: 1, periodSeconds: 1800}]
