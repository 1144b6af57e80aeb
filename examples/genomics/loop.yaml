apiVersion: dogma.dev/v1alpha1
kind: LivePointer
metadata: {name: genomic}
spec:
  heldOut: genomics:1
  contract: {name: dogma-genomic-v1}
---
apiVersion: dogma.dev/v1alpha1
kind: Cycle
metadata: {name: evolve}
spec:
  livePointer: genomic
  data: genomics:1
  architecture: {family: turning-recurrence, width: 64, layers: 2}
  hyperparameters: {learningRate: 0.004, dropout: 0.02, curriculumTemperature: 1, adaptiveSampling: 0.2}
  budget: {bytes: 1200000, batchSize: 4}
  control: true  # Each mutation gets an unmutated sibling.
  rounds: 3
  seed: 1
