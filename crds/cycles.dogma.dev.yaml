# Generated from operator/dogma/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cycles.dogma.dev
spec:
  group: dogma.dev
  scope: Namespaced
  names:
    kind: Cycle
    plural: cycles
    singular: cycle
    shortNames:
    - cyc
    categories:
    - dogma
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Pointer
      type: string
      jsonPath: .spec.livePointer
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Reason
      type: string
      jsonPath: .status.reason
    - name: Round
      type: integer
      jsonPath: .status.round
    - name: Promoted
      type: integer
      jsonPath: .status.promoted
    - name: Rejected
      type: integer
      jsonPath: .status.rejected
    - name: Failed
      type: integer
      jsonPath: .status.failed
    - name: Progress
      type: string
      jsonPath: .status.inFlight[0].progress
    - name: Next
      type: string
      jsonPath: .status.nextTick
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
        description: A Cycle proposes Candidates for a LivePointer, each by one bounded mutation.
        required:
        - spec
        properties:
          spec:
            description: What to train, what may be mutated, and how often.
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
              mutations:
                maxProperties: 32
                type: object
                description: 'By hyperparameter. Default: the built-in trainer''s four scalars.'
                additionalProperties:
                  description: 'How one hyperparameter may be mutated: multiplied by a factor, then clipped.'
                  properties:
                    min:
                      description: Its lowest value.
                      type: number
                    max:
                      description: Its highest value.
                      type: number
                    factors:
                      items:
                        exclusiveMinimum: true
                        maximum: 1000000
                        type: number
                        minimum: 0
                      maxItems: 16
                      minItems: 1
                      type: array
                      description: 'What it may be multiplied by. Default: large steps that shrink; without trials,
                        0.8 and 1.25.'
                    integer:
                      default: false
                      description: Whether it is rounded to a whole number.
                      type: boolean
                  required:
                  - min
                  - max
                  type: object
                  x-kubernetes-validations:
                  - message: min must not be above max
                    rule: self.min <= self.max
              rounds:
                default: 1
                description: How many in all; or at each tick, or for each new version.
                maximum: 100000000
                minimum: 0
                type: integer
              schedule:
                maxLength: 128
                type: string
                description: Cron. Missed ticks collapse into one.
              timeZone:
                default: UTC
                description: The schedule's zone, such as Europe/Paris.
                maxLength: 64
                type: string
              trigger:
                type: string
                description: Runs `rounds` for each new version of `data`. Missed versions collapse into one.
                enum:
                - NewData
              maxDataAge:
                pattern: ^([0-9]{1,9}|([0-9]{1,6}[dhms]){1,4})$
                x-kubernetes-int-or-string: true
                description: It stalls while its newest row, or without a `timeColumn` its newest file, is older
                  than this.
              from:
                maxLength: 253
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                type: string
                description: 'Whose weights a new branch starts from: live, init or a candidate''s name. For the
                  built- in trainer, family and width must match.'
              parent:
                default: best
                description: 'What each round trains on from: its branch''s best model, the live one, or nothing.'
                enum:
                - best
                - live
                - none
                type: string
              trialBudget:
                type: object
                description: 'What a trial changes of `budget`; {} for no trials. Default: an eighth of the bytes
                  for the built-in trainer, and none for another or with `control`.'
                x-kubernetes-preserve-unknown-fields: true
              control:
                default: false
                description: Also trains an unmutated sibling of each scalar mutation.
                type: boolean
              parallelism:
                default: 1
                description: How many trials run at once; without trials, how many rounds.
                maximum: 64
                minimum: 1
                type: integer
              suspend:
                default: false
                description: Stops new rounds. Those in flight finish.
                type: boolean
            required:
            - livePointer
            - data
            type: object
            x-kubernetes-validations:
            - message: 'livePointer is immutable: create another Cycle'
              rule: self.livePointer == oldSelf.livePointer
            - message: give a trigger or a schedule, and not both
              rule: '!has(self.trigger) || !has(self.schedule)'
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
                description: What it is doing.
                enum:
                - Waiting
                - Running
                - Scheduled
                - Suspended
                - Stalled
                - Complete
                type: string
              reason:
                description: Why, in a word.
                type: string
              message:
                description: Why, and what to do about it.
                type: string
              round:
                description: The last round that it proposed.
                type: integer
              promoted:
                description: How many of its candidates were promoted.
                type: integer
              rejected:
                description: How many were rejected.
                type: integer
              failed:
                description: How many reached no verdict.
                type: integer
              inFlight:
                description: Its rounds that have no verdict yet.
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
              lastTick:
                type: string
                description: The last tick that it served, or when the last version was built.
              nextTick:
                type: string
                description: The next tick of the schedule.
            type: object
