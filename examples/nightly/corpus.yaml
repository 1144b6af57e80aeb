apiVersion: dogma.dev/v1alpha1
kind: Corpus
metadata:
  name: tickets
  annotations: {argocd.argoproj.io/sync-wave: "-1"}
spec:
  schedule: "0 2 * * *"
  retention: {keep: 30}
  sources:
    - name: tickets
      path: tickets/*.csv
      kind: files
      provenance: synthetic  # These rows are generated. Yours are `real`, and need an `origin`.
      timeColumn: created
