apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: spep
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: spep
