apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [corpus.yaml, pointer.yaml, cycle.yaml, quota.yaml]
# components: [production]  # Adds a server, a watch and a notice. See the README.

configMapGenerator:
  - name: tickets-scripts
    files: [train.py, evaluate.py]
    options:
      disableNameSuffixHash: true  # DOGMA itself notices when their content changes.

# All that a cluster needs and a laptop does not. With no `image`, a command runs in DOGMA's own.
patches:
  - target: {kind: Corpus}
    patch: |
      - {op: replace, path: /spec/sources/0/path, value: "s3://tickets/*.csv"}
      - {op: add, path: /spec/s3, value: {secret: tickets-reader, endpoint: "http://dogma-store:8333"}}
  - target: {kind: LivePointer}
    patch: |
      - op: replace
        path: /spec/evaluator
        value:
          command: [python, /scripts/evaluate.py]
          volumes: [{configMap: tickets-scripts, mountPath: /scripts}]
          resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {cpu: 1, memory: 256Mi}}
  - target: {kind: Cycle}
    patch: |
      - op: replace
        path: /spec/trainer
        value:
          command: [python, /scripts/train.py]
          volumes: [{configMap: tickets-scripts, mountPath: /scripts}]
          resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {cpu: 1, memory: 256Mi}}
