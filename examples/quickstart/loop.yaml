apiVersion: dogma.dev/v1alpha1
kind: LivePointer
metadata: {name: dna}
spec:
  heldOut: quickstart:1
---
apiVersion: dogma.dev/v1alpha1
kind: Cycle
metadata: {name: evolve}
spec:
  livePointer: dna
  data: quickstart:1
  architecture: {family: turning-recurrence, width: 64, layers: 2}
  hyperparameters: {learningRate: 0.0025, dropout: 0.02, curriculumTemperature: 1, adaptiveSampling: 0.2}
  budget: {bytes: 400000, batchSize: 4}  # Small, so that progress takes several rounds.
  rounds: 8
  seed: 1
