# Generated from operator/dogma/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: candidates.dogma.dev
spec:
  group: dogma.dev
  scope: Namespaced
  names:
    kind: Candidate
    plural: candidates
    singular: candidate
    shortNames:
    - cand
    categories:
    - dogma
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Reason
      type: string
      jsonPath: .status.reason
    - name: J
      type: number
      jsonPath: .status.objective
    - name: Mutation
      type: string
      jsonPath: .status.mutation
    - name: Parent
      type: string
      jsonPath: .spec.parent
    - name: Progress
      type: string
      jsonPath: .status.progress
    - name: Pointer
      type: string
      jsonPath: .spec.livePointer
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: A Candidate is one model on its way from a proposal to a verdict.
        required:
        - spec
        properties:
          spec:
            description: One training run. Immutable. Architecture, hyperparameters and budget default to its parent's.
            properties:
              livePointer:
                description: The LivePointer whose gate it tries to pass.
                maxLength: 253
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                type: string
              data:
                description: The corpus whose train split is used, as name:version.
                maxLength: 127
                pattern: ^([a-z0-9][a-z0-9._-]{0,62}:[A-Za-z0-9][A-Za-z0-9._-]{0,62})$
                type: string
              architecture:
                description: 'For the built-in trainer: family, width and layers.'
                type: object
                x-kubernetes-preserve-unknown-fields: true
              hyperparameters:
                description: Passed to the trainer, which must use them.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              budget:
                description: 'How much to train. For the built-in trainer: bytes.'
                type: object
                x-kubernetes-preserve-unknown-fields: true
              seed:
                default: 1
                description: Fixes every choice. A Cycle derives one for each round from it.
                maximum: 9007199254740992
                minimum: 0
                type: integer
              trainer:
                description: 'What trains. Default: the built-in trainer.'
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
              parent:
                maxLength: 253
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                type: string
                description: 'The Candidate that it starts from. Default: initialization.'
              cycle:
                maxLength: 253
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                type: string
                description: The Cycle that proposed it. Set by the operator.
              round:
                type: integer
                description: Its number within that Cycle. Set by the operator.
              mutation:
                description: Set by the operator; one written here is not trusted.
                properties:
                  kind:
                    description: '`root`: there is no parent. `scalar`: one hyperparameter was multiplied. `continue`:
                      nothing changed. `declared`: the Cycle was edited. `architecture`: it starts a branch. `import`:
                      `dogma import` brought it.'
                    enum:
                    - root
                    - scalar
                    - continue
                    - declared
                    - architecture
                    - import
                    type: string
                  parameter:
                    maxLength: 128
                    type: string
                    description: The hyperparameter that was mutated, if one was.
                  factor:
                    type: number
                    description: What it was multiplied by.
                  min:
                    type: number
                    description: Its lower bound.
                  max:
                    type: number
                    description: Its upper bound.
                  parentValue:
                    type: number
                    description: Its value before.
                  value:
                    type: number
                    description: Its value now.
                  changes:
                    items:
                      type: string
                    type: array
                    description: What the user had changed since the parent.
                required:
                - kind
                type: object
              digests:
                description: Its inputs, by digest. Set by the operator.
                properties:
                  hyperparameters:
                    description: The digest of the hyperparameters.
                    maxLength: 71
                    pattern: ^sha256:[0-9a-f]{64}$
                    type: string
                  data:
                    maxLength: 71
                    pattern: ^sha256:[0-9a-f]{64}$
                    type: string
                    description: The digest of the corpus.
                  architecture:
                    description: The digest of the architecture.
                    maxLength: 71
                    pattern: ^sha256:[0-9a-f]{64}$
                    type: string
                required:
                - hyperparameters
                - architecture
                type: object
            required:
            - livePointer
            - data
            type: object
            x-kubernetes-validations:
            - message: 'a Candidate''s spec is immutable: create another Candidate'
              rule: self == oldSelf
          status:
            description: A bounded projection of the ledger.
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
              phase:
                description: Where it stands. Rejected is a normal result.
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
              message:
                description: Why; after a failure, with the end of the workload's log.
                type: string
              mutation:
                type: string
                description: How it differs from its parent, as the ledger has it.
              why:
                type: string
                description: Why it was proposed.
              trials:
                description: The trials that chose its mutation, in order.
                items:
                  description: 'A short training with one mutation, beside one without: its control.'
                  properties:
                    mutation:
                      description: What was tried.
                      properties:
                        kind:
                          description: '`root`: there is no parent. `scalar`: one hyperparameter was multiplied.
                            `continue`: nothing changed. `declared`: the Cycle was edited. `architecture`: it starts
                            a branch. `import`: `dogma import` brought it.'
                          enum:
                          - root
                          - scalar
                          - continue
                          - declared
                          - architecture
                          - import
                          type: string
                        parameter:
                          maxLength: 128
                          type: string
                          description: The hyperparameter that was mutated, if one was.
                        factor:
                          type: number
                          description: What it was multiplied by.
                        min:
                          type: number
                          description: Its lower bound.
                        max:
                          type: number
                          description: Its upper bound.
                        parentValue:
                          type: number
                          description: Its value before.
                        value:
                          type: number
                          description: Its value now.
                        changes:
                          items:
                            type: string
                          type: array
                          description: What the user had changed since the parent.
                      required:
                      - kind
                      type: object
                    gain:
                      type: number
                      description: How much better than the control it scored on validation. Absent if it failed.
                    progress:
                      description: How much better than the parent the control scored.
                      type: number
                  required:
                  - mutation
                  type: object
                type: array
              progress:
                type: string
                description: 'While it runs: how far it is, and its loss.'
              checkpoint:
                type: string
                description: The digest of what was judged.
              objective:
                type: number
                description: Its J, under `policy`.
              metrics:
                description: The contract's metrics, as measured.
                type: object
                additionalProperties:
                  type: number
              gates:
                description: The eight gates.
                items:
                  description: One of the eight gates' finding.
                  properties:
                    name:
                      description: The gate.
                      type: string
                    passed:
                      description: Whether it is green.
                      type: boolean
                    message:
                      description: What it measured, beside its limit.
                      type: string
                  required:
                  - name
                  - passed
                  - message
                  type: object
                type: array
              gatesAtPromotion:
                items:
                  description: One of the eight gates' finding.
                  properties:
                    name:
                      description: The gate.
                      type: string
                    passed:
                      description: Whether it is green.
                      type: boolean
                    message:
                      description: What it measured, beside its limit.
                      type: string
                  required:
                  - name
                  - passed
                  - message
                  type: object
                type: array
                description: 'If it has been scored under a later policy since: the gates that promoted it.'
              proof:
                type: string
                description: 'Once promoted: whether its gain was beyond the noise.'
              interval:
                description: Its difference from the live model of the time.
                properties:
                  against:
                    description: The other candidate.
                    type: string
                  difference:
                    description: Its J minus the other's; below zero is better.
                    type: number
                  low:
                    description: The interval's lower end.
                    type: number
                  high:
                    description: Its upper end.
                    type: number
                  confidence:
                    description: Its level. Gate 8's rises with each look at one test split.
                    type: number
                required:
                - against
                - difference
                - low
                - high
                - confidence
                type: object
              effect:
                description: Its difference from its unmutated control sibling.
                properties:
                  against:
                    description: The other candidate.
                    type: string
                  difference:
                    description: Its J minus the other's; below zero is better.
                    type: number
                  low:
                    description: The interval's lower end.
                    type: number
                  high:
                    description: Its upper end.
                    type: number
                  confidence:
                    description: Its level. Gate 8's rises with each look at one test split.
                    type: number
                required:
                - against
                - difference
                - low
                - high
                - confidence
                type: object
              retired:
                type: boolean
                description: Whether its checkpoint has been deleted.
              probes:
                description: The probes' outputs, failing ones first. On a cluster, only a few.
                items:
                  description: What the model said to one probe under one seed.
                  properties:
                    name:
                      description: The probe.
                      type: string
                    seed:
                      description: The seed.
                      type: integer
                    passed:
                      description: The evaluator's finding.
                      type: boolean
                    prompt:
                      type: string
                      description: What the model was asked.
                    output:
                      description: The model's output. On a cluster, its beginning.
                      type: string
                    reason:
                      description: Why it failed, if the evaluator says.
                      type: string
                  required:
                  - name
                  - seed
                  - passed
                  type: object
                type: array
              suite:
                description: The suite's measurements, beside their baselines.
                items:
                  description: One measurement of the genomic suite.
                  properties:
                    name:
                      description: The measurement.
                      type: string
                    value:
                      type: number
                      description: Its value; absent if it was not finite.
                    low:
                      type: number
                      description: The lower end of its 95% interval.
                    high:
                      type: number
                      description: The upper end.
                    baselines:
                      description: What simpler models score.
                      type: object
                      additionalProperties:
                        type: number
                    passed:
                      description: Whether it holds up against them. This feeds the diagnosis, not a gate.
                      type: boolean
                  required:
                  - name
                  - passed
                  type: object
                type: array
              diagnosis:
                description: Its failures, counted by class.
                type: object
                additionalProperties:
                  type: integer
              flops:
                type: number
                description: Cumulative training compute, if its trainers report it.
              evidence:
                type: string
                description: The digest of the evaluator's result.
              policy:
                type: string
                description: The digest of the policy that judged it or, once promoted, last scored it.
              job:
                type: string
                description: The Job that it waits for, or that failed.
              ledgerEntry:
                type: integer
                description: The entry of the ledger that this reflects.
            type: object
