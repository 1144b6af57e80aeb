# A Prometheus rule file. The chart replaces job="dogma" with its release's job.
#
# Every operator reports each pointer, and a new pod starts new series. So rules take the max over instances,
# measure a rise from the lowest value of any instance, and look back five minutes to outlast a restart.
groups:
  - name: dogma.loop
    rules:
      - alert: DogmaPointerStalled
        expr: max by (namespace, pointer) (max_over_time(dogma_pointer_condition{job="dogma", condition="Stalled"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A LivePointer can judge nothing. Its live model keeps serving.
          description: "See the cause with: kubectl -n {{ $labels.namespace }} describe livepointer {{ $labels.pointer }}"
      - alert: DogmaCycleStalled
        expr: |
          max by (namespace, pointer) (max_over_time(dogma_cycles{job="dogma", phase="Stalled"}[5m])) > 0
          unless max by (namespace, pointer) (max_over_time(dogma_pointer_condition{job="dogma", condition="Stalled"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A Cycle proposes no more rounds.
          description: "See which of {{ $labels.pointer }}'s, and why, with: kubectl -n {{ $labels.namespace }} get cycles"
      - alert: DogmaRoundsFailing
        expr: |
          max by (namespace, pointer) (max_over_time(dogma_verdicts_total{job="dogma", phase="Failed"}[5m]))
          - min by (namespace, pointer) (min_over_time(dogma_verdicts_total{job="dogma", phase="Failed"}[6h])) > 0
          unless on (namespace, pointer)
          max by (namespace, pointer, phase) (max_over_time(dogma_verdicts_total{job="dogma", phase!="Failed"}[5m]))
          - min by (namespace, pointer, phase) (min_over_time(dogma_verdicts_total{job="dogma", phase!="Failed"}[6h])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: In the last six hours rounds failed, and none reached a verdict.
          description: "See why with: kubectl dogma -n {{ $labels.namespace }} candidates {{ $labels.pointer }}"
      - alert: DogmaLiveModelUnproven
        expr: max by (namespace, pointer) (max_over_time(dogma_pointer_condition{job="dogma", condition="Unproven"}[5m])) > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: The live model fails today's policy, or has no score under it.
          description: "See which gate with: kubectl dogma -n {{ $labels.namespace }} status {{ $labels.pointer }}"
      - alert: DogmaRequestRefused
        expr: max by (namespace, pointer) (max_over_time(dogma_pointer_condition{job="dogma", condition="RequestRefused"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A rollback, release or approval has not acted.
          description: "See why with: kubectl -n {{ $labels.namespace }} describe livepointer {{ $labels.pointer }}"
      - alert: DogmaDeliveryBehind
        expr: |
          max by (namespace, pointer) (max_over_time(dogma_pointer_condition{job="dogma", condition="Delivered"}[5m])) == 0
          and max by (namespace, pointer) (max_over_time(dogma_pointer_condition{job="dogma", condition="Ready"}[5m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A target does not have the live model.
          description: "See which with: kubectl dogma -n {{ $labels.namespace }} status {{ $labels.pointer }}"
      - alert: DogmaApprovalWaiting
        expr: |
          max by (namespace, pointer) (max_over_time(dogma_candidates_held{job="dogma"}[5m])) > 0
          unless max by (namespace, pointer) (max_over_time(dogma_pointer_pinned{job="dogma"}[5m])) > 0
        for: 4h
        labels: {severity: info}
        annotations:
          summary: A green candidate awaits approval.
          description: "See which with: kubectl dogma -n {{ $labels.namespace }} status {{ $labels.pointer }}"
      - alert: DogmaPointerPinned
        expr: max by (namespace, pointer) (max_over_time(dogma_pointer_pinned{job="dogma"}[5m])) > 0
        for: 1d
        labels: {severity: info}
        annotations:
          summary: A rollback has blocked promotions for a day.
          description: "Resume them with: kubectl dogma -n {{ $labels.namespace }} release {{ $labels.pointer }}"
      - alert: DogmaCycleStagnant
        expr: max by (namespace, pointer) (max_over_time(dogma_cycles_stagnant{job="dogma"}[5m])) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: A Cycle goes on training, and its candidates keep being rejected.
          description: "Try new data, bounds or budget. See the gates with: kubectl dogma -n {{ $labels.namespace }} candidates {{ $labels.pointer }}"
  - name: dogma.operator
    rules:
      - alert: DogmaOperatorDown
        expr: absent(dogma_queue_depth{job="dogma"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No operator answers, so nothing is promoted or rolled back. Live models keep serving.
          description: Look at the pods of the operator's Deployment, and at Prometheus' targets.
      - alert: DogmaNamespaceNotServed
        expr: max by (served) (dogma_namespace_served{job="dogma"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The operator may not read a namespace that it should serve.
          description: "Create {{ $labels.served }} and upgrade the chart, which restores its Role; or take it out of `namespaces`."
      - alert: DogmaReconcileFailing
        expr: sum by (job, error) (rate(dogma_reconcile_errors_total{job="dogma"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Reconciles keep failing.
          description: "The cause is {{ $labels.error }}. The operator's log names the pointer."
      - alert: DogmaQueueStuck
        expr: max by (job) (dogma_queue_longest_wait_seconds{job="dogma"}) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A pointer has waited over a minute for the operator.
          description: Check the store's latency, and the operator's CPU.
      - alert: DogmaApiTrouble
        expr: |
          sum by (job) (rate(dogma_api_answers_total{job="dogma", code=~"401|403|429|5xx|none"}[5m]))
          / sum by (job) (rate(dogma_api_answers_total{job="dogma"}[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The API server throttles, refuses or fails over a tenth of the operator's calls.
          description: See dogma_api_answers_total. 429 is throttling; 403 is RBAC, a quota or a policy.
      - alert: DogmaWatchStalled
        expr: sum by (job) (increase(dogma_watch_missed_total{job="dogma"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: List after list finds changes that the watches missed, so rounds are slow.
          description: Look for a proxy that cuts or buffers long requests to the API server.
