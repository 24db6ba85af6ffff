# Needs KEDA, which starts no more workers than the topic has partitions.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: spep
spec:
  scaleTargetRef:
    name: spep
  minReplicaCount: 1
  maxReplicaCount: 8
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Each change is a rebalance with restores, which adds lag of its own.
        scaleUp:
          stabilizationWindowSeconds: 120
        scaleDown:
          stabilizationWindowSeconds: 900
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: my-cluster-kafka-bootstrap.default.svc:9092
        # The deployment's name. When spep re-keys, the topic that workers share is alarms.spep.events.
        consumerGroup: alarms.spep
        topic: alarms
        lagThreshold: "100000"
        offsetResetPolicy: earliest
