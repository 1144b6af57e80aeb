{{- define "dogma.name" -}}
{{ contains "dogma" .Release.Name | ternary .Release.Name (printf "%s-dogma" .Release.Name) | trunc 50 | trimSuffix "-" }}
{{- end }}

{{/* For what is cluster-wide, or lies in a namespace that is not the release's. */}}
{{- define "dogma.uniqueName" -}}
{{ include "dogma.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "dogma.labels" -}}
app.kubernetes.io/name: dogma
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "dogma.selector" -}}
app.kubernetes.io/name: dogma
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* The namespaces that are prepared for Jobs, as a JSON list. */}}
{{- define "dogma.namespaces" -}}
{{ .Values.namespaces | default (list .Release.Namespace) | toJson }}
{{- end }}

{{/* Selects the namespaces that the operator watches. */}}
{{- define "dogma.namespaceSelector" -}}
{{- if .Values.allNamespaces -}}
{}
{{- else -}}
{matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: {{ include "dogma.namespaces" . }}}]}
{{- end }}
{{- end }}

{{/* Takes (list $ key), where key is one of the images under `images`. */}}
{{- define "dogma.image" -}}
{{- $images := (first .).Values.images }}
{{- $tag := $images.tag | default (first .).Chart.AppVersion | toJson | trimAll "\"" }}
{{- get $images (last .) | default (printf "%sdogma-%s:%s" $images.prefix (kebabcase (last .)) $tag) }}
{{- end }}

{{- define "dogma.store.uri" -}}
{{ .Values.seaweedfs.enabled | ternary "s3://dogma" .Values.store.uri }}
{{- end }}

{{- define "dogma.store.secret" -}}
{{ .Values.store.secret | default (.Values.seaweedfs.enabled | ternary (printf "%s-store" (include "dogma.name" .)) "") }}
{{- end }}

{{/* The store's settings that are no secret, as a JSON map. */}}
{{- define "dogma.store.env" -}}
{{- $env := dict "AWS_REGION" .Values.store.region }}
{{- if .Values.seaweedfs.enabled }}
{{- $_ := set $env "AWS_ENDPOINT_URL_S3" (printf "http://%s-store.%s.svc:8333" (include "dogma.name" .) .Release.Namespace) }}
{{- else if .Values.store.endpoint }}
{{- $_ := set $env "AWS_ENDPOINT_URL_S3" .Values.store.endpoint }}
{{- end }}
{{- with .Values.store.proxy }}
{{- $_ := set $env "DOGMA_STORE_PROXY" . }}
{{- end }}
{{- if .Values.store.caConfigMap }}
{{- $_ := set $env "AWS_CA_BUNDLE" "/etc/dogma-ca/ca.crt" }}
{{- end }}
{{- toJson $env }}
{{- end }}

{{- define "dogma.store.caMount" -}}
{{ if .Values.store.caConfigMap }}- {name: store-ca, mountPath: /etc/dogma-ca, readOnly: true}{{ end }}
{{- end }}

{{- define "dogma.store.caVolume" -}}
{{ with .Values.store.caConfigMap }}- {name: store-ca, configMap: {name: {{ quote . }}}}{{ end }}
{{- end }}

{{/* The user that every pod runs as. Empty where the cluster assigns one, as OpenShift does. */}}
{{- define "dogma.user" -}}
{{ if and .Values.user (not (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}{{ int .Values.user }}{{ end }}
{{- end }}

{{- define "dogma.podSecurity" -}}
securityContext:
  runAsNonRoot: true
  {{- with include "dogma.user" . }}
  runAsUser: {{ . }}
  runAsGroup: {{ . }}
  fsGroup: {{ . }}
  {{- end }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
enableServiceLinks: false
{{- with .Values.imagePullSecrets }}
imagePullSecrets:
{{- range . }}
  - name: {{ quote . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "dogma.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
