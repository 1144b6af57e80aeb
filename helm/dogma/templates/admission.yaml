{{- if .Values.admissionPolicies.enabled }}
{{- $name := include "dogma.uniqueName" . }}
{{- $operator := printf "system:serviceaccount:%s:%s-operator" .Release.Namespace (include "dogma.name" .) }}
{{- $secret := include "dogma.store.secret" . | squote }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-status
  labels: {{- include "dogma.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [dogma.dev]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [livepointers/status, cycles/status, candidates/status, corpora/status]
  validations:
    - expression: request.userInfo.username == '{{ $operator }}'
      reason: Forbidden
      message: Only the DOGMA operator writes status. To change the live model, use `kubectl dogma`.
---
# Validation follows mutation, so this sees what a cloud identity webhook adds to every container.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-workload
  labels: {{- include "dogma.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector:
      matchLabels: {app.kubernetes.io/managed-by: dogma}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
  variables:
    - name: workloads
      expression: (object.spec.?initContainers.orValue([]) + object.spec.containers).filter(c, c.name == 'workload')
    - name: mounted
      expression: >-
        object.spec.?volumes.orValue([]).filter(v,
          variables.workloads.exists(c, c.?volumeMounts.orValue([]).exists(m, m.name == v.name)))
  validations:
    - expression: >-
        !variables.mounted.exists(v, v.?projected.?sources.orValue([]).exists(s, has(s.serviceAccountToken)))
      reason: Forbidden
      message: >-
        A DOGMA workload may not hold a ServiceAccount token. If a cloud identity webhook added it, take that
        identity off the Job's ServiceAccount, and give the role in the chart's store.roleArn.
    - expression: "!object.spec.?shareProcessNamespace.orValue(false) && !object.spec.?hostPID.orValue(false)"
      reason: Forbidden
      message: A DOGMA workload may not share processes with the containers that hold the store's credentials.
    {{- if include "dogma.store.secret" . }}
    - expression: >-
        !variables.mounted.exists(v,
          v.?secret.?secretName.orValue('') == {{ $secret }} ||
          v.?projected.?sources.orValue([]).exists(s, s.?secret.?name.orValue('') == {{ $secret }})) &&
        !variables.workloads.exists(c,
          c.?envFrom.orValue([]).exists(e, e.?secretRef.?name.orValue('') == {{ $secret }}) ||
          c.?env.orValue([]).exists(e, e.?valueFrom.?secretKeyRef.?name.orValue('') == {{ $secret }}))
      reason: Forbidden
      message: A DOGMA workload may not use the store's Secret. It gets its inputs in $DOGMA_IN.
    {{- end }}
---
# This is what lets the ledger say that the API server vouches for a name.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-request
  labels: {{- include "dogma.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [dogma.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [livepointers]
  matchConditions:
    - name: is-new-request
      expression: has(object.spec.request) && (oldObject == null || oldObject.spec.?request != object.spec.?request)
  validations:
    - expression: object.spec.request.?by.orValue(request.userInfo.username) == request.userInfo.username
      reason: Forbidden
      messageExpression: >-
        'spec.request.by must be your own name, ' + request.userInfo.username + '. `kubectl dogma` fills it in.'
    {{- if .Values.admissionPolicies.requireRequester }}
    - expression: has(object.spec.request.by) || object.spec.request.action == 'rollback'
      reason: Forbidden
      messageExpression: >-
        'Say who asks: set spec.request.by to ' + request.userInfo.username + ', as `kubectl dogma` does.'
    {{- end }}
---
# The operator checks the same. This holds even if the operator is made to try.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-rollout
  labels: {{- include "dogma.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [apps, serving.kserve.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [deployments, statefulsets, inferenceservices]
  matchConditions:
    - name: is-operator
      expression: request.userInfo.username == '{{ $operator }}'
  validations:
    - expression: "'dogma.dev/deliver-from' in oldObject.metadata.?annotations.orValue({})"
      reason: Forbidden
      message: The DOGMA operator may change only what has the annotation dogma.dev/deliver-from.
    - expression: request.resource.group != 'apps' || object.spec.template.spec == oldObject.spec.template.spec
      reason: Forbidden
      message: The DOGMA operator may not change what a pod runs.
{{- range list "status" "workload" "request" "rollout" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-{{ . }}
  labels: {{- include "dogma.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}-{{ . }}
  validationActions: [Deny]
  matchResources:
    namespaceSelector: {{ include "dogma.namespaceSelector" $ }}
{{- end }}
{{- end }}
