# Generated from operator/dogma/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: corpora.dogma.dev
spec:
  group: dogma.dev
  scope: Namespaced
  names:
    kind: Corpus
    plural: corpora
    singular: corpus
    shortNames:
    - corp
    categories:
    - dogma
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Version
      type: string
      jsonPath: .status.version
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Train
      type: integer
      jsonPath: .status.sizes.train
    - name: Test
      type: integer
      jsonPath: .status.sizes.test
    - name: Real
      type: number
      jsonPath: .status.realShare
    - name: Newest
      type: date
      jsonPath: .status.newestData
    - name: Checked
      type: date
      jsonPath: .status.lastCheck
    - name: Next
      type: string
      jsonPath: .status.nextCheck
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
        description: A Corpus declares data, which is built into a new version whenever its sources change.
        required:
        - spec
        properties:
          spec:
            description: A corpus.yaml, with when and where it is built.
            properties:
              name:
                type: string
                description: In a Corpus, it is `metadata.name`, and may be left out.
              version:
                type: string
                description: 'Default: 1, and the next number for each new content.'
              split:
                description: How sources are divided.
                properties:
                  validation:
                    description: The share that goes to validation.
                    maximum: 1
                    minimum: 0
                    type: number
                  test:
                    description: The share that goes to the test split.
                    maximum: 1
                    minimum: 0
                    type: number
                  sealed:
                    description: The share that no decision reads.
                    maximum: 1
                    minimum: 0
                    type: number
                  seed:
                    description: Another seed gives an unrelated split.
                    type: integer
                  maxSymbols:
                    description: The most DNA and text that a share or `holdOut` holds out. The rest is not trained
                      on either, since a smaller version may have held it out. For a corpus over 100 Mbp, lower
                      the shares.
                    minimum: 1
                    type: integer
                  blockSymbols:
                    description: The mean size of a long record's blocks. A record of up to 2 blocks of DNA, or
                      16 of text, is not split.
                    maximum: 1048576
                    minimum: 64
                    type: integer
                  longRecords:
                    description: 'Leaves training records whole: held-out data loses the overlap, and blocks are
                      longer.'
                    type: boolean
                  testDays:
                    description: 'By time: how many of the newest days are the test split.'
                    minimum: 1
                    type: integer
                  validationDays:
                    description: 'By time: how many days before those are validation.'
                    minimum: 0
                    type: integer
                  trainDays:
                    minimum: 1
                    type: integer
                    description: 'By time: how many days before those are trained on. Default: all.'
                type: object
              exclude:
                description: Other corpora, whose held-out and sealed data training must not overlap.
                x-kubernetes-preserve-unknown-fields: true
              trainedOn:
                description: Corpora that models have been trained on. Held-out data loses what overlaps them.
                x-kubernetes-preserve-unknown-fields: true
              sources:
                description: What is read.
                items:
                  description: Files of one kind and one provenance.
                  properties:
                    name:
                      description: Its folder in each split.
                      type: string
                    path:
                      description: 'Files, folders, archives or globs: relative, or s3://.'
                      x-kubernetes-preserve-unknown-fields: true
                    kind:
                      description: How it is read. `files` are handed to your own programs as they are.
                      enum:
                      - dna
                      - text
                      - files
                      type: string
                    provenance:
                      description: Whether it comes from the world, or from a model.
                      enum:
                      - real
                      - synthetic
                      type: string
                    origin:
                      maxLength: 4096
                      minLength: 1
                      type: string
                      description: An accession, a URL or a citation. Required if `real`.
                    licence:
                      maxLength: 4096
                      minLength: 1
                      type: string
                      description: Recorded with the source.
                    weight:
                      description: Its sampling mass.
                      exclusiveMinimum: true
                      maximum: 1000000000000
                      type: number
                      minimum: 0
                    split:
                      enum:
                      - train
                      - validation
                      - test
                      - sealed
                      type: string
                      description: The split that all of it goes to.
                    group:
                      maxLength: 4096
                      minLength: 1
                      type: string
                      description: Sources with one group go to one split together.
                    groupBy:
                      maxLength: 4096
                      minLength: 1
                      type: string
                      description: 'What agrees in this stays in one split: `id` (a chromosome), `file`, `organism`
                        (GenBank), a JSON field or a column.'
                    splitBy:
                      enum:
                      - file
                      - row
                      - time
                      type: string
                      description: 'For `files`: what decides the split. Default: the file, or as the columns named
                        say.'
                    timeColumn:
                      maxLength: 4096
                      minLength: 1
                      type: string
                      description: 'For `files`: splits the rows by this column''s day in UTC. It holds ISO 8601
                        or Unix times. A row without one, or over two days ahead, is refused.'
                    holdOut:
                      description: 'For `dna`: what is held out, in place of the shares.'
                      properties:
                        test:
                          description: Those of the test split.
                          x-kubernetes-preserve-unknown-fields: true
                        validation:
                          description: Those of validation.
                          x-kubernetes-preserve-unknown-fields: true
                        sealed:
                          description: Those of the sealed split.
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    regions:
                      description: 'For `dna`: the only chromosomes or BED files to use.'
                      x-kubernetes-preserve-unknown-fields: true
                    repeatWeight:
                      description: 'For `dna`: how much lower-case bases count in training. 0 leaves them out of
                        every split.'
                      maximum: 1
                      minimum: 0
                      type: number
                    format:
                      enum:
                      - fasta
                      - fastq
                      - genbank
                      - jsonl
                      - lines
                      - plain
                      type: string
                      description: 'Default: told from the content.'
                    fields:
                      x-kubernetes-preserve-unknown-fields: true
                      description: The JSON fields of the text, or the columns to compare.
                    rowKey:
                      x-kubernetes-preserve-unknown-fields: true
                      description: 'For `files`: the columns that alone decide on overlap.'
                  required:
                  - name
                  - path
                  - kind
                  - provenance
                  type: object
                maxItems: 10000
                minItems: 1
                type: array
              suite:
                description: Tasks, unseen species and regression cases.
                properties:
                  tasks:
                    description: Labelled tasks.
                    items:
                      description: Sequences of up to 16,384 bases with 2 to 64 labels, at least 5 of each on each
                        side of the split.
                      properties:
                        name:
                          description: What it is reported under.
                          type: string
                        path:
                          description: Its files, as for a source.
                          x-kubernetes-preserve-unknown-fields: true
                        origin:
                          description: An accession, a URL or a citation.
                          maxLength: 4096
                          minLength: 1
                          type: string
                        licence:
                          maxLength: 4096
                          minLength: 1
                          type: string
                          description: Recorded with it.
                        layout:
                          description: '`table`: in a column. Rows are split by a `split` column, by names such
                            as train.csv and test.csv, or else by hash. `folders`: train/LABEL/* and test/LABEL/*,
                            as in Genomic Benchmarks. `coding`: in GenBank files, whose windows inside a CDS stand
                            against those outside.'
                          enum:
                          - table
                          - folders
                          - coding
                          type: string
                        columns:
                          description: 'For `table`: its headers.'
                          properties:
                            sequence:
                              description: That of the sequences.
                              maxLength: 4096
                              minLength: 1
                              type: string
                            label:
                              description: That of their labels.
                              maxLength: 4096
                              minLength: 1
                              type: string
                            group:
                              description: That of what keeps rows on one side.
                              maxLength: 4096
                              minLength: 1
                              type: string
                            split:
                              description: That of a split which the table brings.
                              maxLength: 4096
                              minLength: 1
                              type: string
                            id:
                              description: That of the rows' names.
                              maxLength: 4096
                              minLength: 1
                              type: string
                          type: object
                        length:
                          description: 'For `coding`: the bases in each example.'
                          maximum: 16384
                          minimum: 16
                          type: integer
                        scoredShare:
                          description: The share that is scored, and not fitted on.
                          exclusiveMaximum: true
                          exclusiveMinimum: true
                          type: number
                          minimum: 0
                          maximum: 1
                        maxPerLabel:
                          description: The most examples of one label.
                          maximum: 1000000
                          minimum: 10
                          type: integer
                      required:
                      - name
                      - path
                      - origin
                      type: object
                    maxItems: 24
                    type: array
                  unseen:
                    description: Species that are never trained on.
                    items:
                      description: Held-out data beside the splits.
                      properties:
                        name:
                          description: What it is reported under.
                          type: string
                        path:
                          description: Its files, as for a source.
                          x-kubernetes-preserve-unknown-fields: true
                        origin:
                          description: An accession, a URL or a citation.
                          maxLength: 4096
                          minLength: 1
                          type: string
                        licence:
                          maxLength: 4096
                          minLength: 1
                          type: string
                          description: Recorded with it.
                      required:
                      - name
                      - path
                      - origin
                      type: object
                    maxItems: 32
                    type: array
                  cases:
                    description: 'Files of regression cases: up to 1,000, with up to 1,000 characters in a cell.'
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              overlapDetector:
                description: '`exact` removes only copies.'
                enum:
                - homology
                - exact
                type: string
              schedule:
                maxLength: 128
                type: string
                description: Cron. When the sources are read again, for changes.
              timeZone:
                description: The schedule's zone, such as Europe/Paris.
                maxLength: 64
                type: string
              suspend:
                description: Stops builds on a cluster.
                type: boolean
              retention:
                description: 'Deletes old versions. Default: keep them all.'
                properties:
                  keep:
                    description: How many of the newest stay.
                    minimum: 1
                    type: integer
                required:
                - keep
                type: object
              s3:
                description: For paths that begin with s3://.
                properties:
                  secret:
                    maxLength: 253
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                    type: string
                    description: 'An allowed Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Default: no
                      keys.'
                  endpoint:
                    maxLength: 1024
                    pattern: ^(https?://[^ ]+)$
                    type: string
                    description: 'The server. Default: AWS.'
                  region:
                    maxLength: 63
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                    type: string
                    description: The bucket's region.
                  caConfigMap:
                    maxLength: 253
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                    type: string
                    description: A ConfigMap whose `ca.crt` vouches for the server.
                  proxy:
                    maxLength: 1024
                    pattern: ^(https?://[^ ]+)$
                    type: string
                    description: A proxy through which the server is reached. Cluster only.
                type: object
              volumes:
                description: For relative paths. Cluster only.
                items:
                  description: Files on a cluster. On a laptop, the folder of that name beside the YAML file takes
                    its place.
                  properties:
                    folder:
                      description: Where relative paths find it.
                      maxLength: 253
                      pattern: ^(\.|[-\w][-.\w]*)$
                      type: string
                    configMap:
                      maxLength: 253
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                      type: string
                      description: A ConfigMap.
                    claim:
                      maxLength: 253
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                      type: string
                      description: A PersistentVolumeClaim that the installation allows.
                  type: object
                  x-kubernetes-validations:
                  - message: give exactly one of configMap and claim
                    rule: has(self.configMap) != has(self.claim)
                maxItems: 15
                type: array
              builder:
                description: The build's Job. Cluster only.
                properties:
                  timeout:
                    description: How long it may run.
                    pattern: ^([0-9]{1,9}|([0-9]{1,6}[dhms]){1,4})$
                    x-kubernetes-int-or-string: true
                  queue:
                    maxLength: 63
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                    type: string
                    description: A Kueue LocalQueue that admits the Job.
                  resources:
                    description: 'Its CPU, memory and disk. Default: the audit''s.'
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
                  nodeSelector:
                    description: Labels that its node must have.
                    maxProperties: 32
                    type: object
                    additionalProperties:
                      type: string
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
                type: object
            required:
            - sources
            type: object
          status:
            description: The newest version, and what the last build found.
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
                description: Building follows a change, and Checking the schedule.
                enum:
                - Pending
                - Building
                - Checking
                - Ready
                - Suspended
                - Stalled
                type: string
              reason:
                description: Why, in a word.
                type: string
              message:
                description: Why, and what to do about it.
                type: string
              version:
                type: string
                description: What NAME:latest stands for.
              digest:
                type: string
                description: Its content's digest.
              sizes:
                description: By split, its bases or bytes.
                type: object
                additionalProperties:
                  type: integer
              rows:
                description: By split, the rows of the tables that were parted.
                type: object
                additionalProperties:
                  type: integer
              realShare:
                type: number
                description: The share of the training weight on real sources.
              removed:
                description: The largest losses to overlap.
                items:
                  description: What one source lost from one split, because it overlapped another.
                  properties:
                    source:
                      description: The source.
                      type: string
                    split:
                      description: The split.
                      enum:
                      - train
                      - validation
                      - test
                      - sealed
                      type: string
                    symbols:
                      description: How many bases or bytes.
                      type: integer
                    rows:
                      description: How many rows, of a table.
                      type: integer
                  required:
                  - source
                  - split
                  - symbols
                  - rows
                  type: object
                type: array
              warnings:
                description: The first of the build's warnings.
                items:
                  type: string
                type: array
              newestData:
                type: string
                description: Its newest row's time, or when a new file was last seen.
              lastBuild:
                type: string
                description: When that version was built.
              lastCheck:
                type: string
                description: When the sources were last read.
              nextCheck:
                type: string
                description: When they are read next.
            type: object
