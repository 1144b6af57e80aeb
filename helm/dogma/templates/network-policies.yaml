{{- if .Values.networkPolicy.enabled }}
{{- $name := include "dogma.name" . }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-operator
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "dogma.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "dogma.selector" (list . "operator") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8080}, {port: 9090}]
{{- if .Values.seaweedfs.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-store
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "dogma.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "dogma.selector" (list . "store") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8333}]
{{- end }}
{{- $v4 := list }}
{{- $v6 := list }}
{{- range .Values.networkPolicy.blockedEgress }}
{{- if contains ":" . }}{{ $v6 = append $v6 . }}{{ else }}{{ $v4 = append $v4 . }}{{ end }}
{{- end }}
{{- range include "dogma.namespaces" . | fromJsonArray }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-jobs
  namespace: {{ quote . }}
  labels: {{- include "dogma.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/managed-by: dogma}
  {{- if or $v4 $v6 }}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        # Some network plugins never match a pod by its address.
        - namespaceSelector: {}
        - ipBlock: {cidr: 0.0.0.0/0{{ with $v4 }}, except: {{ toJson . }}{{ end }}}
        - ipBlock: {cidr: "::/0"{{ with $v6 }}, except: {{ toJson . }}{{ end }}}
    # With Cloud DNS, GKE's pods resolve names through the metadata address.
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
  {{- else }}
  policyTypes: [Ingress]
  {{- end }}
---
# torchrun's ports have no authentication, and all but the first are chosen at random.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-ranks
  namespace: {{ quote . }}
  labels: {{- include "dogma.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/managed-by: dogma, dogma.dev/stage: train}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/managed-by: dogma, dogma.dev/stage: train}
{{- end }}
{{- end }}
