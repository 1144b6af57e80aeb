{{- if .Values.serve.enabled }}
{{- $serve := .Values.serve }}
{{- if not $serve.pointer }}
  {{- fail "serve.enabled needs a LivePointer to follow. Set serve.pointer to its name." }}
{{- end }}
{{- if and $serve.secret (has $serve.secret .Values.jobs.allowedSecrets) }}
  {{- fail "jobs.allowedSecrets names serve.secret, with which a workload could read held-out data. Remove it." }}
{{- end }}
{{- $name := printf "%s-serve" (include "dogma.name" .) }}
{{- $selector := include "dogma.selector" (list . "serve") }}
{{- $secret := $serve.secret | default (include "dogma.store.secret" .) }}
{{- $role := $secret | empty | ternary .Values.store.roleArn "" }}
{{- $namespace := $serve.namespace | default (include "dogma.namespaces" . | fromJsonArray | first) }}
# It reads the store alone, so this account has no rights.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "dogma.labels" . | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "dogma.labels" . | nindent 4 }}
spec:
  replicas: {{ $serve.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $selector | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      terminationGracePeriodSeconds: 75
      {{- include "dogma.podSecurity" . | nindent 6 }}
      {{- range $key, $value := pick $serve "nodeSelector" "tolerations" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      containers:
        - name: serve
          image: {{ include "dogma.image" (list . "evaluator") | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          command: [dogma, serve, {{ quote $serve.pointer }}, --namespace={{ $namespace }}, '--host=*', --port=8000, --wait]
          args: {{ toJson $serve.args }}
          {{- include "dogma.containerSecurity" . | nindent 10 }}
          resources: {{ toJson $serve.resources }}
          {{- with $secret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          env:
            - {name: DOGMA_STORE, value: {{ include "dogma.store.uri" . | quote }}}
            - {name: AWS_EC2_METADATA_DISABLED, value: "true"}
            {{- /* Or torch starts a thread for each of the node's cores, whatever the pod's share. */}}
            - {name: OMP_NUM_THREADS, value: "1"}
            {{- range $name, $value := include "dogma.store.env" . | fromJson }}
            - {name: {{ $name }}, value: {{ quote $value }}}
            {{- end }}
            {{- with $role }}
            - {name: AWS_ROLE_ARN, value: {{ quote . }}}
            - {name: AWS_WEB_IDENTITY_TOKEN_FILE, value: /var/run/secrets/dogma.dev/token}
            {{- end }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- include "dogma.store.caMount" . | nindent 12 }}
            {{- if $role }}
            - {name: web-identity, mountPath: /var/run/secrets/dogma.dev, readOnly: true}
            {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - {name: http, containerPort: 8000}
          lifecycle:
            {{- /* The Service still sends requests for a moment after the pod is told to end. */}}
            preStop: {exec: {command: [sleep, "5"]}}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 180
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- include "dogma.store.caVolume" . | nindent 8 }}
        {{- if $role }}
        - name: web-identity
          projected:
            sources:
              - serviceAccountToken: {audience: sts.amazonaws.com, path: token}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "dogma.labels" . | nindent 4 }}
    app.kubernetes.io/component: serve
spec:
  selector: {{- $selector | nindent 4 }}
  ports:
    - {name: http, port: 8000, targetPort: http}
{{- end }}
