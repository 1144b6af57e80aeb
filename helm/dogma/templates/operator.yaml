{{- define "dogma.operatorConfig" -}}
{{- $images := dict }}
{{- range list "operator" "trainer" "trainerCuda" "evaluator" "evaluatorCuda" "deliverer" }}
{{- $_ := set $images . (include "dogma.image" (list $ .)) }}
{{- end }}
{{- dict
  "namespaces" (.Values.allNamespaces | ternary list (include "dogma.namespaces" . | fromJsonArray))
  "images" $images
  "imagePullPolicy" .Values.imagePullPolicy
  "imagePullSecrets" .Values.imagePullSecrets
  "store" (dict
    "secret" (include "dogma.store.secret" . | default nil)
    "env" (include "dogma.store.env" . | fromJson)
    "caConfigMap" (.Values.store.caConfigMap | default nil)
    "roleArn" (.Values.store.roleArn | default nil))
  "user" (include "dogma.user" . | int | default nil)
  "jobs" .Values.jobs
  "deliver" .Values.deliver
  "outbound" .Values.outbound
  "vouchesForRequests" .Values.admissionPolicies.enabled
  | toPrettyJson }}
{{- end }}

{{- define "dogma.operatorContainer" -}}
image: {{ include "dogma.image" (list . "operator") | quote }}
imagePullPolicy: {{ .Values.imagePullPolicy }}
{{ include "dogma.containerSecurity" . }}
resources: {{ toJson .Values.operator.resources }}
{{- with include "dogma.store.secret" . }}
envFrom:
  - secretRef: {name: {{ quote . }}}
{{- end }}
env:
  - {name: DOGMA_STORE, value: {{ include "dogma.store.uri" . | quote }}}
  - {name: DOGMA_OPERATOR_CONFIG, value: /etc/dogma/config.json}
  - {name: AWS_EC2_METADATA_DISABLED, value: "true"}
  {{- range $name, $value := include "dogma.store.env" . | fromJson }}
  - {name: {{ $name }}, value: {{ quote $value }}}
  {{- end }}
  {{- with .Values.store.roleArn }}
  - {name: AWS_ROLE_ARN, value: {{ quote . }}}
  - {name: AWS_WEB_IDENTITY_TOKEN_FILE, value: /var/run/secrets/dogma.dev/token}
  {{- end }}
  {{- if .Values.attestation.keySecret }}
  - {name: DOGMA_SIGNING_KEY, value: /etc/dogma-signing/key.pem}
  {{- end }}
  {{- range $name, $value := .Values.operator.env }}
  - {name: {{ quote $name }}, value: {{ quote $value }}}
  {{- end }}
volumeMounts:
  {{- if .Values.attestation.keySecret }}
  - {name: signing-key, mountPath: /etc/dogma-signing, readOnly: true}
  {{- end }}
  - {name: config, mountPath: /etc/dogma, readOnly: true}
  - {name: tmp, mountPath: /tmp}
  {{- include "dogma.store.caMount" . | nindent 2 }}
  {{- if .Values.store.roleArn }}
  - {name: web-identity, mountPath: /var/run/secrets/dogma.dev, readOnly: true}
  {{- end }}
{{- end }}

{{- $name := printf "%s-operator" (include "dogma.name" .) }}
{{- $selector := include "dogma.selector" (list . "operator") }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "dogma.labels" . | nindent 4 }}
data:
  config.json: | {{- include "dogma.operatorConfig" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "dogma.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.operator.replicas }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $selector | nindent 8 }}
      {{- /* The operator reads its settings once, so a change must restart it. */}}
      {{- $checksum := dict "checksum/config" (include "dogma.operatorConfig" . | sha256sum) }}
      annotations: {{ merge $checksum .Values.operator.podAnnotations | toJson }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "dogma.podSecurity" . | nindent 6 }}
      {{- range $key, $value := pick .Values.operator "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      {{- if .Values.seaweedfs.enabled }}
      initContainers:
        {{- /* Both start at once. Without this the operator would begin in a crash loop. */}}
        - name: wait-for-store
          {{- include "dogma.operatorContainer" . | nindent 10 }}
          command: [sh, -c, 'until python -c "$0"; do sleep 1; done']
          args:
            - |
              import os, sys
              from dogma_protocol.errors import StoreError
              from dogma_protocol.store import open_store
              try:
                  open_store(os.environ["DOGMA_STORE"]).require_create_only()
              except StoreError as error:
                  sys.exit(f"Waiting. {error}")
      {{- end }}
      containers:
        - name: operator
          {{- include "dogma.operatorContainer" . | nindent 10 }}
          command: [dogma, operator]
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - {name: health, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 180
          readinessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 20
            timeoutSeconds: 10
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        - {name: tmp, emptyDir: {}}
        {{- with .Values.attestation.keySecret }}
        - {name: signing-key, secret: {secretName: {{ quote . }}, items: [{key: key.pem, path: key.pem}]}}
        {{- end }}
        {{- include "dogma.store.caVolume" . | nindent 8 }}
        {{- if .Values.store.roleArn }}
        - name: web-identity
          projected:
            sources:
              - serviceAccountToken: {audience: sts.amazonaws.com, path: token}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "dogma.name" . }}-metrics
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "dogma.labels" . | nindent 4 }}
    app.kubernetes.io/component: operator
spec:
  selector: {{- $selector | nindent 4 }}
  ports:
    - {name: metrics, port: 9090, targetPort: metrics}
