{{- $account := printf "%s-operator" (include "dogma.name" .) }}
{{- $role := printf "%s-operator" (include "dogma.uniqueName" .) }}
{{- $namespaces := include "dogma.namespaces" . | fromJsonArray }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "dogma.labels" . | nindent 4 }}
{{- range $namespaces }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote $.Values.jobs.serviceAccount }}
  namespace: {{ quote . }}
  labels: {{- include "dogma.labels" $ | nindent 4 }}
automountServiceAccountToken: false
{{- end }}
{{- $kind := .Values.allNamespaces | ternary "ClusterRole" "Role" }}
{{- range .Values.allNamespaces | ternary (list "") $namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $role }}
  {{- with . }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "dogma.labels" $ | nindent 4 }}
rules:
  - apiGroups: [dogma.dev]
    resources: [livepointers, cycles, candidates, corpora]
    verbs: [get, list, watch]
  - apiGroups: [dogma.dev]
    resources: [candidates]
    verbs: [create, delete]
  - apiGroups: [dogma.dev]
    resources: [livepointers/status, cycles/status, candidates/status, corpora/status]
    verbs: [get, update, patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # Headless, so that the ranks of a multi-node run find each other.
  - apiGroups: [""]
    resources: [services]
    verbs: [get, create, delete]
  # <pointer>-live, for whatever serves the model.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, update]
  # Only its events say why a Job cannot create pods.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, list]
  {{- if $.Values.deliver.rollouts }}
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [get, patch]
  - apiGroups: [serving.kserve.io]
    resources: [inferenceservices]
    verbs: [get, patch]
  {{- end }}
  {{- with $.Values.outbound.allowedSecrets }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: {{ toJson . }}
    verbs: [get]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $role }}
  {{- with . }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "dogma.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
