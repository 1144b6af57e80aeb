apiVersion: dogma.dev/v1alpha1
kind: LivePointer
metadata: {name: tickets}
spec:
  deliver:
    - name: pods
      rollout: {name: tickets}
  watch:
    prometheus: http://prometheus.monitoring.svc:9090
    duration: 10m
    interval: 30s
    queries:
      - name: misrouted
        query: sum(tickets_misrouted_total{model="$candidate"}) / sum(tickets_checked_total{model="$candidate"})
        atMost: 0.5
  notify:
    - name: team
      cloudEvents: {name: tickets-hook, key: url}
