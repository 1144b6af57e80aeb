{{- /* What the values schema cannot say in plain words. */}}
{{- $store := .Values.store }}
{{- if .Values.seaweedfs.enabled }}
  {{- if or $store.uri $store.endpoint $store.roleArn }}
    {{- fail "seaweedfs.enabled brings its own store. Remove store.uri, store.endpoint and store.roleArn, or turn it off." }}
  {{- end }}
{{- else if not $store.uri }}
  {{- fail "DOGMA needs a store. Set store.uri=s3://bucket/prefix, or seaweedfs.enabled=true for a trial." }}
{{- else if and $store.secret $store.roleArn }}
  {{- fail "Keys would win over the role. Set store.secret or store.roleArn, not both." }}
{{- else if not (or $store.secret $store.roleArn) }}
  {{- fail "The store needs credentials. Set store.secret or store.roleArn; a node's own role would be open to every workload." }}
{{- end }}
{{- range $section := list "jobs" "deliver" "outbound" }}
  {{- $allowed := (get $.Values $section).allowedSecrets }}
  {{- if has (include "dogma.store.secret" $) $allowed }}
    {{- fail (printf "%s.allowedSecrets names the store's Secret, with which a workload could rewrite the ledger. Remove it." $section) }}
  {{- else if has $.Values.attestation.keySecret $allowed }}
    {{- fail (printf "%s.allowedSecrets names the signing key, with which anything could be signed. Remove it." $section) }}
  {{- end }}
{{- end }}
{{- range concat .Values.deliver.allowedSecrets .Values.outbound.allowedSecrets }}
  {{- if has . $.Values.jobs.allowedSecrets }}
    {{- fail (printf "jobs.allowedSecrets names %s, so a trainer could act in production. Give trainers Secrets of their own." .) }}
  {{- end }}
{{- end }}
{{- if has (printf "%s-operator" (include "dogma.name" .)) (append .Values.jobs.allowedServiceAccounts .Values.jobs.serviceAccount) }}
  {{- fail "Jobs may not use the operator's ServiceAccount. Remove it from jobs.serviceAccount and jobs.allowedServiceAccounts." }}
{{- end }}
