# Generated from operator/dogma/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: livepointers.dogma.dev
spec:
  group: dogma.dev
  scope: Namespaced
  names:
    kind: LivePointer
    plural: livepointers
    singular: livepointer
    shortNames:
    - lp
    categories:
    - dogma
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Live
      type: string
      jsonPath: .status.live.candidate
    - name: J
      type: number
      jsonPath: .status.live.objective
    - name: Revision
      type: integer
      jsonPath: .status.revision
    - name: Pinned
      type: boolean
      jsonPath: .status.pinned
    - name: Held
      type: string
      jsonPath: .status.heldNames
    - name: Contract
      type: string
      jsonPath: .spec.contract.name
    - name: Stalled
      type: string
      jsonPath: .status.conditions[?(@.type=="Stalled")].status
    - name: Previous
      type: string
      jsonPath: .status.previous.candidate
      priority: 1
    - name: Checkpoint
      type: string
      jsonPath: .status.live.checkpoint
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: A LivePointer names the live model, and moves only when all eight gates are green.
        required:
        - spec
        properties:
          spec:
            description: What a model must pass to go live, and what follows when it does.
            properties:
              heldOut:
                description: The corpus whose validation and test splits judge.
                maxLength: 127
                pattern: ^([a-z0-9][a-z0-9._-]{0,62}:[A-Za-z0-9][A-Za-z0-9._-]{0,62})$
                type: string
              contract:
                description: The rules of promotion.
                properties:
                  name:
                    default: dogma-recursive-v2
                    description: What results are reported under.
                    maxLength: 128
                    minLength: 1
                    type: string
                  extends:
                    maxLength: 128
                    minLength: 1
                    type: string
                    description: The built-in contract that supplies the rules left out.
                  minRealShare:
                    maximum: 1
                    minimum: 0
                    type: number
                    description: The least real share; 0 for none.
                  forbidAttention:
                    type: boolean
                    description: Whether attention fails the architecture gate.
                  overlapDetector:
                    enum:
                    - homology
                    - exact
                    - none
                    type: string
                    description: What finds overlap.
                  seeds:
                    items:
                      maximum: 9007199254740992
                      minimum: 0
                      type: integer
                    maxItems: 16
                    minItems: 2
                    type: array
                    description: Distinct probe seeds.
                  probes:
                    items:
                      description: A check of generated output that must pass under every seed.
                      properties:
                        name:
                          description: The name under which the evaluator reports this probe.
                          maxLength: 128
                          minLength: 1
                          type: string
                        penalty:
                          default: 1.5
                          description: Added to J when the probe fails.
                          maximum: 1000000000000
                          minimum: 0
                          type: number
                        prompt:
                          maxLength: 4096
                          minLength: 1
                          type: string
                          description: What the model is asked. Kept out of training data.
                        minBytes:
                          maximum: 4096
                          minimum: 1
                          type: integer
                          description: The model may not end its record sooner. For data with short records.
                      required:
                      - name
                      type: object
                    maxItems: 32
                    type: array
                    description: Replaces the probes; may be empty.
                  metrics:
                    items:
                      description: A number that the evaluator reports, and that J and the metrics gate read.
                      properties:
                        name:
                          description: The key under `metrics` in the evaluator's result.
                          maxLength: 128
                          minLength: 1
                          type: string
                        better:
                          enum:
                          - lower
                          - higher
                          type: string
                          description: Which direction is an improvement. Optional only for a loss, an error or
                            a perplexity.
                        weight:
                          default: 1
                          description: Its weight in J; negated when higher is better.
                          maximum: 1000000000000
                          minimum: 0
                          type: number
                        regressionBudget:
                          default: 0.02
                          description: How much worse than the best promoted value it may be, as a share of that.
                          minimum: 0
                          type: number
                        absoluteRegressionBudget:
                          minimum: 0
                          type: number
                          description: The same as a difference, for a metric whose best value can be 0. The larger
                            of the two budgets applies.
                        atLeast:
                          type: number
                          description: 'A floor: no model below it is promoted.'
                        atMost:
                          type: number
                          description: 'A ceiling: no model above it is promoted.'
                        min:
                          type: number
                          description: 'The lowest possible value: any lower is the evaluator''s fault. Above 0,
                            where higher is better, it is read as `atLeast`.'
                        max:
                          type: number
                          description: The highest possible value. Where lower is better it is read as `atMost`,
                            unless it is the 1 or 100 of an error, a rate or a share.
                      required:
                      - name
                      type: object
                    maxItems: 32
                    minItems: 1
                    type: array
                    description: Replaces the metrics.
                  kindRegressionBudget:
                    minimum: 0
                    type: number
                    description: How much worse a metric may get on one kind of source, as a share.
                  sourceRegressionBudget:
                    minimum: 0
                    type: number
                    description: 'The same for one source. Default: as for a kind, and 0.02 in dogma-dna-v1.'
                  contextLength:
                    maximum: 131072
                    minimum: 16
                    type: integer
                    description: 'How many held-out bytes the built-in evaluator has a model read at once; longer
                      memory earns nothing in J. Hold out records that long. Default: 512.'
                  minImprovement:
                    minimum: 0
                    type: number
                    description: How far J must fall, at least.
                  confidence:
                    maximum: 0.999
                    minimum: 0
                    type: number
                    description: 'How sure a gain must be, over all looks at one test split. Default: 0.95, where
                      the evaluator measures noise. Given, it must measure it. 0 is the plain rule: any lower J
                      will do.'
                  margin:
                    exclusiveMinimum: true
                    type: number
                    description: A model trained on fresher data wins if its J is surely no more than this worse.
                      Fresher is a corpus that the live model never saw, other than an earlier version of its own.
                    minimum: 0
                  suite:
                    description: Runs the genomic suite, as dogma-genomic-v1 does.
                    properties:
                      trainingLength:
                        default: 256
                        description: 'The `sequenceLength` trained on: the gap for retention, and 1/16 of the length
                          extrapolated to.'
                        maximum: 65536
                        minimum: 16
                        type: integer
                    type: object
                  limits:
                    maxProperties: 16
                    type: object
                    description: Ceilings on the evaluator's `resources`, such as peakMemoryBytes.
                    additionalProperties:
                      minimum: 0
                      type: number
                type: object
                x-kubernetes-validations:
                - message: 'a built-in contract cannot be altered: give it another name, and say which one it extends'
                  rule: '!(self.name in [''dogma-recursive-v2'', ''dogma-genomic-v1'', ''dogma-dna-v1'']) || !(has(self.extends)
                    || has(self.minRealShare) || has(self.forbidAttention) || has(self.overlapDetector) || has(self.seeds)
                    || has(self.probes) || has(self.metrics) || has(self.kindRegressionBudget) || has(self.sourceRegressionBudget)
                    || has(self.contextLength) || has(self.minImprovement) || has(self.confidence) || has(self.margin)
                    || has(self.suite) || has(self.limits))'
                - message: use a built-in contract (dogma-recursive-v2, dogma-genomic-v1, dogma-dna-v1), or name
                    one in extends
                  rule: self.name in ['dogma-recursive-v2', 'dogma-genomic-v1', 'dogma-dna-v1'] || (has(self.extends)
                    && self.extends in ['dogma-recursive-v2', 'dogma-genomic-v1', 'dogma-dna-v1'])
                - message: seeds must be distinct
                  rule: '!has(self.seeds) || self.seeds.all(a, self.seeds.exists_one(b, a == b))'
                default:
                  name: dogma-recursive-v2
              evaluator:
                description: 'What challenges a model. Default: the built-in one.'
                properties:
                  image:
                    maxLength: 512
                    minLength: 1
                    type: string
                    description: Its image. Cluster only.
                  command:
                    description: The program and its arguments; no shell.
                    items:
                      maxLength: 65536
                      type: string
                    maxItems: 256
                    type: array
                  env:
                    description: Its environment variables.
                    items:
                      description: An environment variable.
                      properties:
                        name:
                          description: Its name.
                          maxLength: 253
                          pattern: ^([A-Za-z_][-.\w]*)$
                          type: string
                        value:
                          default: ''
                          description: Its value. The ledger records only a digest of it.
                          maxLength: 65536
                          type: string
                        valueFrom:
                          description: Its source, in place of `value`. Cluster only.
                          properties:
                            secretKeyRef:
                              description: A Secret that the installation allows.
                              properties:
                                name:
                                  description: The object's name.
                                  maxLength: 253
                                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                                  type: string
                                key:
                                  description: The key within it.
                                  maxLength: 253
                                  type: string
                              required:
                              - name
                              - key
                              type: object
                            configMapKeyRef:
                              description: A ConfigMap.
                              properties:
                                name:
                                  description: The object's name.
                                  maxLength: 253
                                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                                  type: string
                                key:
                                  description: The key within it.
                                  maxLength: 253
                                  type: string
                              required:
                              - name
                              - key
                              type: object
                          type: object
                      required:
                      - name
                      type: object
                    maxItems: 128
                    type: array
                  timeout:
                    default: 7d
                    description: How long it may run. Time in a queue does not count.
                    pattern: ^([0-9]{1,9}|([0-9]{1,6}[dhms]){1,4})$
                    x-kubernetes-int-or-string: true
                  gpus:
                    default: 0
                    description: GPUs on each node. Cluster only.
                    maximum: 1024
                    minimum: 0
                    type: integer
                  gpuResource:
                    maxLength: 317
                    type: string
                    description: The resource that `gpus` asks for.
                  nodes:
                    default: 1
                    description: Pods that run it together. Cluster only.
                    maximum: 1024
                    minimum: 1
                    type: integer
                  queue:
                    maxLength: 63
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                    type: string
                    description: A Kueue LocalQueue that admits the Job.
                  resources:
                    description: Its CPU, memory and disk. Cluster only.
                    properties:
                      requests:
                        description: What is reserved.
                        maxProperties: 16
                        type: object
                        additionalProperties:
                          pattern: ^([0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?)$
                          x-kubernetes-int-or-string: true
                      limits:
                        description: What may not be exceeded.
                        maxProperties: 16
                        type: object
                        additionalProperties:
                          pattern: ^([0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?)$
                          x-kubernetes-int-or-string: true
                    type: object
                    default: {}
                  nodeSelector:
                    description: Labels that its node must have.
                    maxProperties: 32
                    type: object
                    additionalProperties:
                      type: string
                  nodeAffinity:
                    description: What its node must satisfy.
                    items:
                      description: A condition on a node's label.
                      properties:
                        key:
                          description: The label.
                          maxLength: 317
                          type: string
                        operator:
                          description: The test.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          - Gt
                          - Lt
                          type: string
                        values:
                          description: What the label is compared with.
                          items:
                            type: string
                          maxItems: 64
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    maxItems: 32
                    type: array
                  tolerations:
                    description: Taints that it tolerates.
                    items:
                      description: A taint that the pod tolerates.
                      properties:
                        key:
                          maxLength: 317
                          type: string
                          description: The taint's key.
                        operator:
                          default: Equal
                          description: Whether `value` must match.
                          enum:
                          - Equal
                          - Exists
                          type: string
                        value:
                          maxLength: 63
                          type: string
                          description: The taint's value.
                        effect:
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                          description: Its effect.
                      type: object
                    maxItems: 32
                    type: array
                  labels:
                    description: Labels for its Job and pods.
                    maxProperties: 32
                    type: object
                    additionalProperties:
                      type: string
                  annotations:
                    description: Annotations for its Job and pods, of those that the installation allows.
                    maxProperties: 32
                    type: object
                    additionalProperties:
                      maxLength: 65536
                      type: string
                  priorityClassName:
                    maxLength: 253
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                    type: string
                    description: A PriorityClass that the installation allows.
                  imagePullSecrets:
                    description: Secrets for pulling `image`.
                    items:
                      maxLength: 253
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                      type: string
                    maxItems: 8
                    type: array
                  serviceAccountName:
                    maxLength: 253
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                    type: string
                    description: An account that the installation allows.
                  volumes:
                    description: Folders mounted into its container.
                    items:
                      description: A folder in the workload's container, from exactly one source.
                      properties:
                        mountPath:
                          description: Where it appears.
                          maxLength: 1024
                          pattern: ^((/[-\w][-.\w]*)+)$
                          type: string
                        configMap:
                          maxLength: 253
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                          type: string
                          description: A ConfigMap.
                        secret:
                          maxLength: 253
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                          type: string
                          description: A Secret that the installation allows.
                        claim:
                          maxLength: 253
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                          type: string
                          description: A PersistentVolumeClaim that the installation allows.
                        readOnly:
                          default: true
                          description: Whether a claim is mounted read-only.
                          type: boolean
                      required:
                      - mountPath
                      type: object
                      x-kubernetes-validations:
                      - message: give exactly one of configMap, secret and claim
                        rule: '[has(self.configMap), has(self.secret), has(self.claim)].exists_one(given, given)'
                    maxItems: 16
                    type: array
                  cache:
                    maxLength: 253
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                    type: string
                    description: An allowed claim, mounted writable as $DOGMA_CACHE.
                type: object
                default:
                  timeout: 7d
                  gpus: 0
                  nodes: 1
                  resources:
                    limits: {}
                    requests: {}
              approval:
                default: Automatic
                description: Whether a green candidate waits to be approved.
                enum:
                - Automatic
                - Manual
                type: string
              retention:
                description: 'Deletes old checkpoints. Default: keep them all.'
                properties:
                  keep:
                    default: 10
                    description: How many of the newest other checkpoints stay.
                    minimum: 0
                    type: integer
                  keepEverLive:
                    default: true
                    description: Whether every model that was ever live stays.
                    type: boolean
                type: object
              request:
                description: A rollback, a release or an approval.
                properties:
                  action:
                    description: What to do.
                    enum:
                    - rollback
                    - release
                    - approve
                    type: string
                  revision:
                    minimum: 0
                    type: integer
                    description: Acts only at this `status.revision`.
                  candidate:
                    maxLength: 253
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                    type: string
                    description: 'The model that is to be live: the one to approve, to go back to, or to unpin.'
                  checkpoint:
                    maxLength: 71
                    pattern: ^sha256:[0-9a-f]{64}$
                    type: string
                    description: That model's digest, in place of `candidate`.
                  id:
                    maxLength: 128
                    type: string
                    description: Any text. Change it to ask the same again.
                  by:
                    maxLength: 512
                    type: string
                    description: Who asks. An API server refuses any name but the writer's own.
                  reason:
                    maxLength: 1024
                    type: string
                    description: Why, for the ledger.
                required:
                - action
                type: object
                x-kubernetes-validations:
                - message: approve needs a candidate or a checkpoint, and not both
                  rule: self.action != 'approve' || has(self.candidate) != has(self.checkpoint)
                - message: a rollback or a release names exactly one of revision, candidate and checkpoint
                  rule: self.action == 'approve' || [has(self.revision), has(self.candidate), has(self.checkpoint)].exists_one(given,
                    given)
              deliver:
                description: Where the live model goes.
                items:
                  description: A place that every promotion and every rollback reaches.
                  properties:
                    name:
                      description: What status calls it.
                      maxLength: 63
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                      type: string
                    rollout:
                      description: Sets the checkpoint on pods. Cluster only.
                      properties:
                        kind:
                          default: Deployment
                          description: Its kind.
                          enum:
                          - Deployment
                          - StatefulSet
                          - InferenceService
                          type: string
                        name:
                          description: Its name.
                          maxLength: 253
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                          type: string
                        timeout:
                          default: 10m
                          description: After this long, an unfinished rollout counts as failed.
                          pattern: ^([0-9]{1,9}|([0-9]{1,6}[dhms]){1,4})$
                          x-kubernetes-int-or-string: true
                      required:
                      - name
                      type: object
                    mlflow:
                      description: Registers a version, and moves an alias.
                      properties:
                        url:
                          description: The tracking server.
                          maxLength: 1024
                          pattern: ^(https?://([-.A-Za-z0-9_]+|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?(/[^\x00-\x20\x7f?#]*)?)$
                          type: string
                        model:
                          description: The registered model. It is created if need be.
                          maxLength: 256
                          pattern: ^([^\x00-\x1f\x7f/:]+)$
                          type: string
                        alias:
                          default: champion
                          description: The alias that names the live model.
                          maxLength: 255
                          pattern: ^([-\w]+)$
                          type: string
                        experiment:
                          default: dogma
                          description: Where the runs with the metrics and files go. It is created if need be.
                          maxLength: 500
                          pattern: ^([^\x00-\x1f\x7f]+)$
                          type: string
                      required:
                      - url
                      - model
                      type: object
                    oci:
                      description: Pushes an artifact, and moves a tag.
                      properties:
                        repository:
                          description: The registry's host and the repository, such as registry.example.com/models/dna.
                          maxLength: 255
                          pattern: ^(([-.A-Za-z0-9_]+|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?(/[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*)+)$
                          type: string
                        tag:
                          default: live
                          description: The tag that names the live model.
                          maxLength: 100
                          pattern: ^(\w[-.\w]*)$
                          type: string
                        plainHttp:
                          default: false
                          description: Speak HTTP in place of HTTPS, to a registry without TLS.
                          type: boolean
                      required:
                      - repository
                      type: object
                    git:
                      description: Commits one value in a file.
                      properties:
                        url:
                          description: The remote, over HTTPS or SSH. On a laptop, also file:///path.
                          maxLength: 1024
                          pattern: ^(https?://([-.A-Za-z0-9_]+|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?(/[^\x00-\x20\x7f?#]*)?|ssh://(\w[-.\w]*@)?([-.A-Za-z0-9_]+|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?/[^\x00-\x20\x7f?#]+|\w[-.\w]*@\w[-.\w]*:[^\x00-\x20\x7f?#]+|file:///[^\x00-\x1f\x7f]+)$
                          type: string
                        branch:
                          default: main
                          description: The branch, which must exist.
                          maxLength: 255
                          pattern: ^(\w[-+./\w]*)$
                          type: string
                        path:
                          description: A YAML or JSON file, from the repository's root.
                          maxLength: 1024
                          pattern: ^([^\x00-\x1f\x7f/][^\x00-\x1f\x7f]*)$
                          type: string
                        key:
                          description: 'The value to set, which must exist: steps joined by dots. In a list, or
                            among a file''s documents, a step is a position or `field=value`. `\.` is a dot within
                            a step.'
                          maxLength: 1024
                          pattern: ^(([^.\\]|\\.)+(\.([^.\\]|\\.)+)*)$
                          type: string
                        value:
                          default: '{checkpoint}'
                          description: What to write. `{checkpoint}`, `{uri}`, `{candidate}` and `{revision}` are
                            filled in.
                          maxLength: 1024
                          pattern: ^([^{}\x00-\x1f]*(\{(checkpoint|uri|candidate|revision)\}[^{}\x00-\x1f]*)+)$
                          type: string
                      required:
                      - url
                      - path
                      - key
                      type: object
                    workload:
                      description: Your own deliverer, or the credentials and placement of a built-in one.
                      properties:
                        image:
                          maxLength: 512
                          minLength: 1
                          type: string
                          description: Its image. Cluster only.
                        command:
                          description: The program and its arguments; no shell.
                          items:
                            maxLength: 65536
                            type: string
                          maxItems: 256
                          type: array
                        env:
                          description: Its environment variables.
                          items:
                            description: An environment variable.
                            properties:
                              name:
                                description: Its name.
                                maxLength: 253
                                pattern: ^([A-Za-z_][-.\w]*)$
                                type: string
                              value:
                                default: ''
                                description: Its value. The ledger records only a digest of it.
                                maxLength: 65536
                                type: string
                              valueFrom:
                                description: Its source, in place of `value`. Cluster only.
                                properties:
                                  secretKeyRef:
                                    description: A Secret that the installation allows.
                                    properties:
                                      name:
                                        description: The object's name.
                                        maxLength: 253
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                                        type: string
                                      key:
                                        description: The key within it.
                                        maxLength: 253
                                        type: string
                                    required:
                                    - name
                                    - key
                                    type: object
                                  configMapKeyRef:
                                    description: A ConfigMap.
                                    properties:
                                      name:
                                        description: The object's name.
                                        maxLength: 253
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                                        type: string
                                      key:
                                        description: The key within it.
                                        maxLength: 253
                                        type: string
                                    required:
                                    - name
                                    - key
                                    type: object
                                type: object
                            required:
                            - name
                            type: object
                          maxItems: 128
                          type: array
                        timeout:
                          default: 1h
                          description: How long one attempt may run.
                          pattern: ^([0-9]{1,9}|([0-9]{1,6}[dhms]){1,4})$
                          x-kubernetes-int-or-string: true
                        gpus:
                          default: 0
                          description: GPUs on each node. Cluster only.
                          maximum: 1024
                          minimum: 0
                          type: integer
                        gpuResource:
                          maxLength: 317
                          type: string
                          description: The resource that `gpus` asks for.
                        nodes:
                          default: 1
                          description: Pods that run it together. Cluster only.
                          maximum: 1024
                          minimum: 1
                          type: integer
                        queue:
                          maxLength: 63
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                          type: string
                          description: A Kueue LocalQueue that admits the Job.
                        resources:
                          description: Its CPU, memory and disk. Cluster only.
                          properties:
                            requests:
                              description: What is reserved.
                              maxProperties: 16
                              type: object
                              additionalProperties:
                                pattern: ^([0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?)$
                                x-kubernetes-int-or-string: true
                            limits:
                              description: What may not be exceeded.
                              maxProperties: 16
                              type: object
                              additionalProperties:
                                pattern: ^([0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?)$
                                x-kubernetes-int-or-string: true
                          type: object
                          default: {}
                        nodeSelector:
                          description: Labels that its node must have.
                          maxProperties: 32
                          type: object
                          additionalProperties:
                            type: string
                        nodeAffinity:
                          description: What its node must satisfy.
                          items:
                            description: A condition on a node's label.
                            properties:
                              key:
                                description: The label.
                                maxLength: 317
                                type: string
                              operator:
                                description: The test.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                - Gt
                                - Lt
                                type: string
                              values:
                                description: What the label is compared with.
                                items:
                                  type: string
                                maxItems: 64
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          maxItems: 32
                          type: array
                        tolerations:
                          description: Taints that it tolerates.
                          items:
                            description: A taint that the pod tolerates.
                            properties:
                              key:
                                maxLength: 317
                                type: string
                                description: The taint's key.
                              operator:
                                default: Equal
                                description: Whether `value` must match.
                                enum:
                                - Equal
                                - Exists
                                type: string
                              value:
                                maxLength: 63
                                type: string
                                description: The taint's value.
                              effect:
                                enum:
                                - NoSchedule
                                - PreferNoSchedule
                                - NoExecute
                                type: string
                                description: Its effect.
                            type: object
                          maxItems: 32
                          type: array
                        labels:
                          description: Labels for its Job and pods.
                          maxProperties: 32
                          type: object
                          additionalProperties:
                            type: string
                        annotations:
                          description: Annotations for its Job and pods, of those that the installation allows.
                          maxProperties: 32
                          type: object
                          additionalProperties:
                            maxLength: 65536
                            type: string
                        priorityClassName:
                          maxLength: 253
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                          type: string
                          description: A PriorityClass that the installation allows.
                        imagePullSecrets:
                          description: Secrets for pulling `image`.
                          items:
                            maxLength: 253
                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                            type: string
                          maxItems: 8
                          type: array
                        serviceAccountName:
                          maxLength: 253
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                          type: string
                          description: An account that the installation allows.
                        volumes:
                          description: Folders mounted into its container.
                          items:
                            description: A folder in the workload's container, from exactly one source.
                            properties:
                              mountPath:
                                description: Where it appears.
                                maxLength: 1024
                                pattern: ^((/[-\w][-.\w]*)+)$
                                type: string
                              configMap:
                                maxLength: 253
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                                type: string
                                description: A ConfigMap.
                              secret:
                                maxLength: 253
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                                type: string
                                description: A Secret that the installation allows.
                              claim:
                                maxLength: 253
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                                type: string
                                description: A PersistentVolumeClaim that the installation allows.
                              readOnly:
                                default: true
                                description: Whether a claim is mounted read-only.
                                type: boolean
                            required:
                            - mountPath
                            type: object
                            x-kubernetes-validations:
                            - message: give exactly one of configMap, secret and claim
                              rule: '[has(self.configMap), has(self.secret), has(self.claim)].exists_one(given,
                                given)'
                          maxItems: 16
                          type: array
                        cache:
                          maxLength: 253
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                          type: string
                          description: An allowed claim, mounted writable as $DOGMA_CACHE.
                      type: object
                      default:
                        timeout: 1h
                        gpus: 0
                        nodes: 1
                        resources:
                          limits: {}
                          requests: {}
                    settings:
                      description: For your own deliverer, which gets them unchanged.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: a target needs exactly one of rollout, mlflow, oci, git, and a workload with an image
                      or a command
                    rule: '[has(self.rollout), has(self.mlflow), has(self.oci), has(self.git), has(self.workload)
                      && (has(self.workload.image) || has(self.workload.command))].exists_one(given, given)'
                maxItems: 16
                type: array
              watch:
                description: What must hold after a promotion. Cluster only.
                properties:
                  prometheus:
                    description: The server. The installation must allow its host.
                    maxLength: 512
                    pattern: ^(https?://[-.:\[\]A-Za-z0-9]+(/[-._~A-Za-z0-9]*)*)$
                    type: string
                  authorization:
                    description: "A Secret's key that holds the Authorization header, such as `Bearer \u2026`."
                    properties:
                      name:
                        description: The object's name.
                        maxLength: 253
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                        type: string
                      key:
                        description: The key within it.
                        maxLength: 253
                        type: string
                    required:
                    - name
                    - key
                    type: object
                  queries:
                    description: What is read.
                    items:
                      description: A PromQL expression, and the limits within which each of its series must stay.
                      properties:
                        name:
                          description: What readings are recorded under.
                          maxLength: 63
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                          type: string
                        query:
                          description: The expression. $candidate and $checkpoint stand for the model that is watched.
                          maxLength: 4096
                          minLength: 1
                          type: string
                        atMost:
                          type: number
                          description: A higher value fails.
                        atLeast:
                          type: number
                          description: A lower value fails.
                      required:
                      - name
                      - query
                      type: object
                      x-kubernetes-validations:
                      - message: a query needs atMost, atLeast or both
                        rule: has(self.atMost) || has(self.atLeast)
                    maxItems: 16
                    minItems: 1
                    type: array
                  delay:
                    default: 0s
                    description: The wait before the first interval. It starts once every rollout is done or has
                      failed or, with no rollout, once the first target has the model.
                    pattern: ^([0-9]{1,9}|([0-9]{1,6}[dhms]){1,4})$
                    x-kubernetes-int-or-string: true
                  duration:
                    default: 10m
                    description: 'How long the queries must stay within their limits: at most 100,000 readings.'
                    pattern: ^([0-9]{1,9}|([0-9]{1,6}[dhms]){1,4})$
                    x-kubernetes-int-or-string: true
                  interval:
                    default: 30s
                    description: The time between readings.
                    pattern: ^([0-9]{1,9}|([0-9]{1,6}[dhms]){1,4})$
                    x-kubernetes-int-or-string: true
                  failures:
                    default: 3
                    description: So many failing readings of one query roll the pointer back.
                    maximum: 100
                    minimum: 1
                    type: integer
                  onNoData:
                    default: Ask
                    description: What as many readings without a number lead to.
                    enum:
                    - Ask
                    - Rollback
                    type: string
                required:
                - prometheus
                - queries
                type: object
              notify:
                description: Who is told. Cluster only.
                items:
                  description: An address that gets each notice at least once. The installation must allow its Secret
                    and its host.
                  properties:
                    name:
                      description: What logs and Events call it.
                      maxLength: 63
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                      type: string
                    cloudEvents:
                      description: A Secret's key that holds an HTTP URL.
                      properties:
                        name:
                          description: The object's name.
                          maxLength: 253
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                          type: string
                        key:
                          description: The key within it.
                          maxLength: 253
                          type: string
                      required:
                      - name
                      - key
                      type: object
                    chat:
                      description: A Secret's key that holds a chat service's URL.
                      properties:
                        name:
                          description: The object's name.
                          maxLength: 253
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                          type: string
                        key:
                          description: The key within it.
                          maxLength: 253
                          type: string
                      required:
                      - name
                      - key
                      type: object
                    events:
                      default:
                      - Held
                      - Promoted
                      - RolledBack
                      - Stalled
                      - DeliveryFailed
                      description: What it is told of.
                      items:
                        enum:
                        - Held
                        - Promoted
                        - RolledBack
                        - Stalled
                        - DeliveryFailed
                        type: string
                      maxItems: 8
                      type: array
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: a receiver needs exactly one of cloudEvents and chat
                    rule: has(self.cloudEvents) != has(self.chat)
                maxItems: 16
                type: array
            required:
            - heldOut
            type: object
          status:
            description: A bounded projection of the ledger. The operator rebuilds it if it is lost or altered.
            properties:
              observedGeneration:
                type: integer
                description: The spec's generation that this describes.
              conditions:
                description: Standard conditions, for `kubectl wait` and health checks.
                items:
                  description: One aspect of a resource's state, in Kubernetes' standard form.
                  properties:
                    type:
                      description: Which aspect this is.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: Why, in one word for programs.
                      type: string
                    message:
                      description: Why, and what to do about it.
                      type: string
                    observedGeneration:
                      type: integer
                      description: The spec's generation that it describes.
                    lastTransitionTime:
                      type: string
                      description: When `status` last changed.
                  required:
                  - type
                  - status
                  - reason
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              live:
                description: What consumers should serve.
                properties:
                  candidate:
                    description: The Candidate that produced it.
                    type: string
                  checkpoint:
                    description: Its digest.
                    type: string
                  uri:
                    description: The folder in the store that holds its files.
                    type: string
                  objective:
                    type: number
                    description: J under today's policy; absent until it is scored.
                required:
                - candidate
                - checkpoint
                - uri
                type: object
              previous:
                description: What a rollback restores.
                properties:
                  candidate:
                    description: The Candidate that produced it.
                    type: string
                  checkpoint:
                    description: Its digest.
                    type: string
                  uri:
                    description: The folder in the store that holds its files.
                    type: string
                  objective:
                    type: number
                    description: J under today's policy; absent until it is scored.
                required:
                - candidate
                - checkpoint
                - uri
                type: object
              revision:
                description: Rises with each promotion and request; requests name it.
                type: integer
              pinned:
                description: Whether a rollback holds the live model until a release.
                type: boolean
              held:
                description: Green candidates that await approval or release.
                items:
                  description: A judged checkpoint.
                  properties:
                    candidate:
                      description: The Candidate that produced it.
                      type: string
                    checkpoint:
                      description: Its digest.
                      type: string
                    uri:
                      description: The folder in the store that holds its files.
                      type: string
                    objective:
                      type: number
                      description: J under today's policy; absent until it is scored.
                  required:
                  - candidate
                  - checkpoint
                  - uri
                  type: object
                type: array
              heldNames:
                type: string
                description: Their names, for `kubectl get`.
              answer:
                description: What became of the last request in the spec.
                properties:
                  request:
                    description: What was asked.
                    properties:
                      action:
                        description: What to do.
                        enum:
                        - rollback
                        - release
                        - approve
                        type: string
                      revision:
                        minimum: 0
                        type: integer
                        description: Acts only at this `status.revision`.
                      candidate:
                        maxLength: 253
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                        type: string
                        description: 'The model that is to be live: the one to approve, to go back to, or to unpin.'
                      checkpoint:
                        maxLength: 71
                        pattern: ^sha256:[0-9a-f]{64}$
                        type: string
                        description: That model's digest, in place of `candidate`.
                      id:
                        maxLength: 128
                        type: string
                        description: Any text. Change it to ask the same again.
                      by:
                        maxLength: 512
                        type: string
                        description: Who asks. An API server refuses any name but the writer's own.
                      reason:
                        maxLength: 1024
                        type: string
                        description: Why, for the ledger.
                    required:
                    - action
                    type: object
                    x-kubernetes-validations:
                    - message: approve needs a candidate or a checkpoint, and not both
                      rule: self.action != 'approve' || has(self.candidate) != has(self.checkpoint)
                    - message: a rollback or a release names exactly one of revision, candidate and checkpoint
                      rule: self.action == 'approve' || [has(self.revision), has(self.candidate), has(self.checkpoint)].exists_one(given,
                        given)
                  reason:
                    description: CarriedOut, or in a word why it was refused.
                    type: string
                  message:
                    description: What happened, and what to do about it.
                    type: string
                required:
                - request
                - reason
                - message
                type: object
              deliveries:
                description: How far each target has followed.
                items:
                  description: How far one target has followed the pointer.
                  properties:
                    name:
                      description: The target.
                      type: string
                    revision:
                      type: integer
                      description: The revision that it has reached.
                    candidate:
                      type: string
                      description: The model that it got then.
                    reference:
                      type: string
                      description: Where that model is, in the target's own terms.
                    reason:
                      description: Delivered, Delivering, NoLiveModel, or in a word why it fails.
                      type: string
                    message:
                      description: Why it fails, and what to do about it.
                      type: string
                  required:
                  - name
                  - reason
                  type: object
                type: array
              watch:
                description: The watch on the latest promotion.
                properties:
                  candidate:
                    description: The model that is, or was, watched.
                    type: string
                  phase:
                    description: Promotions wait until it is Passed, Released or RolledBack.
                    enum:
                    - Waiting
                    - Watching
                    - Inconclusive
                    - Failed
                    - Passed
                    - Released
                    - RolledBack
                    type: string
                  message:
                    description: What was found, and what to do about it.
                    type: string
                  readings:
                    description: Those that decided it.
                    items:
                      description: What one query gave at one time.
                      properties:
                        query:
                          description: The query's name.
                          type: string
                        time:
                          description: When.
                          type: string
                        value:
                          type: number
                          description: The number, if it gave a finite one.
                        outcome:
                          description: How it counts.
                          enum:
                          - Passed
                          - Failed
                          - NoData
                          type: string
                        message:
                          description: Why it did not pass.
                          type: string
                      required:
                      - query
                      - time
                      - outcome
                      type: object
                    type: array
                required:
                - candidate
                - phase
                type: object
              archive:
                description: The elites, best first.
                items:
                  description: The best model of one cell of the archive.
                  properties:
                    candidate:
                      description: The Candidate that produced it.
                      type: string
                    checkpoint:
                      description: Its digest.
                      type: string
                    uri:
                      description: The folder in the store that holds its files.
                      type: string
                    objective:
                      type: number
                      description: J under today's policy; absent until it is scored.
                    features:
                      description: Its architecture's features.
                      items:
                        type: string
                      type: array
                    probesPassed:
                      description: The probes that it passed under every seed.
                      items:
                        type: string
                      type: array
                  required:
                  - candidate
                  - checkpoint
                  - uri
                  type: object
                type: array
              recent:
                description: The latest verdicts, oldest first.
                items:
                  description: One candidate, in brief.
                  properties:
                    name:
                      description: The Candidate.
                      type: string
                    round:
                      description: Its number within its Cycle.
                      type: integer
                    phase:
                      description: Where it stands.
                      enum:
                      - Pending
                      - Training
                      - Challenging
                      - Held
                      - Promoted
                      - Withdrawn
                      - Rejected
                      - Failed
                      type: string
                    reason:
                      description: Why, in a word.
                      type: string
                    mutation:
                      description: How it differs from its parent.
                      type: string
                    objective:
                      type: number
                      description: Its J, under the policy that judged it.
                    failedGates:
                      description: The gates that blocked it.
                      items:
                        type: string
                      type: array
                    progress:
                      type: string
                      description: 'While it runs: how far it is, and its loss.'
                  required:
                  - name
                  - round
                  - phase
                  - reason
                  - mutation
                  type: object
                type: array
              inFlight:
                description: The oldest rounds that have no verdict yet.
                items:
                  description: One candidate, in brief.
                  properties:
                    name:
                      description: The Candidate.
                      type: string
                    round:
                      description: Its number within its Cycle.
                      type: integer
                    phase:
                      description: Where it stands.
                      enum:
                      - Pending
                      - Training
                      - Challenging
                      - Held
                      - Promoted
                      - Withdrawn
                      - Rejected
                      - Failed
                      type: string
                    reason:
                      description: Why, in a word.
                      type: string
                    mutation:
                      description: How it differs from its parent.
                      type: string
                    objective:
                      type: number
                      description: Its J, under the policy that judged it.
                    failedGates:
                      description: The gates that blocked it.
                      items:
                        type: string
                      type: array
                    progress:
                      type: string
                      description: 'While it runs: how far it is, and its loss.'
                  required:
                  - name
                  - round
                  - phase
                  - reason
                  - mutation
                  type: object
                type: array
              policy:
                description: What judges today.
                properties:
                  digest:
                    description: Changes whenever one of the three does.
                    type: string
                  contract:
                    description: The contract's name.
                    type: string
                  contractDigest:
                    description: The digest of its rules.
                    type: string
                  heldOut:
                    description: The corpus that judges.
                    type: string
                  evaluatorImage:
                    type: string
                    description: The evaluator's image, as it ran.
                required:
                - digest
                - contract
                - contractDigest
                - heldOut
                type: object
              history:
                description: 'On a cluster: the latest revisions, oldest first.'
                items:
                  description: One revision of the pointer.
                  properties:
                    revision:
                      description: Its number.
                      type: integer
                    action:
                      description: 'What made it: promote, approve, import, rollback, release or policy.'
                      type: string
                    candidate:
                      type: string
                      description: What was live from then on.
                    checkpoint:
                      type: string
                      description: That model's digest.
                    time:
                      description: When.
                      type: string
                    why:
                      description: Why.
                      type: string
                    by:
                      type: string
                      description: Who asked for it.
                    vouched:
                      type: boolean
                      description: Whether an API server vouched for that name.
                  required:
                  - revision
                  - action
                  - time
                  - why
                  type: object
                type: array
              store:
                description: Where the ledger is.
                type: string
              ledgerEntries:
                description: How many entries of the ledger this reflects.
                type: integer
            type: object
