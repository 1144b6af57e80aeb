{{- /* Bind these with a RoleBinding. Writing Cycles and setting the bar for them are apart on purpose. A Corpus is part of the bar: it holds the held-out data. */}}
{{- if .Values.userRoles.enabled }}
{{- range $role, $writes := dict "viewer" list "cycle-author" (list "cycles" "candidates") "pointer-owner" (list "livepointers" "corpora") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "dogma.name" $ }}-{{ $role }}
  labels: {{- include "dogma.labels" $ | nindent 4 }}
    {{- if not $writes }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    {{- end }}
rules:
  - apiGroups: [dogma.dev]
    resources: [livepointers, cycles, candidates, corpora]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [get, list, watch]
  {{- with $writes }}
  - apiGroups: [dogma.dev]
    resources: {{ toJson . }}
    verbs: [create, update, patch, delete]
  {{- end }}
{{- end }}
{{- end }}
