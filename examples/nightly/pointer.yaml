apiVersion: dogma.dev/v1alpha1
kind: LivePointer
metadata: {name: tickets}
spec:
  heldOut: tickets:latest
  contract:
    name: nightly-tickets
    extends: dogma-recursive-v2
    minRealShare: 0
    forbidAttention: false
    probes: []
    metrics:
      - {name: testAccuracy, better: higher, weight: 1, regressionBudget: 0.02, min: 0, max: 1}
    confidence: 0.95
  evaluator:
    command: [python, evaluate.py]
  retention: {keep: 10}
