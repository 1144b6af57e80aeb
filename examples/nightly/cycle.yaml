apiVersion: dogma.dev/v1alpha1
kind: Cycle
metadata: {name: nightly}
spec:
  livePointer: tickets
  data: tickets:latest
  trigger: NewData
  # maxDataAge: 2d  # For live data. The example's rows are from March 2025.
  parent: none
  hyperparameters: {smoothing: 0.5}
  trainer:
    command: [python, train.py]
