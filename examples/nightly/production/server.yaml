apiVersion: apps/v1
kind: Deployment
metadata:
  name: tickets
  annotations: {dogma.dev/deliver-from: tickets}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 2}
  selector:
    matchLabels: {app: tickets}
  template:
    metadata:
      labels: {app: tickets}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8000"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      initContainers:
        - name: pull
          image: dogma-operator
          args: [pull, tickets, /model, --namespace, $(NAMESPACE), --checkpoint, $(CHECKPOINT), --trust, /trust/key.pub]
          env:
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: CHECKPOINT
              valueFrom: {fieldRef: {fieldPath: "metadata.annotations['dogma.dev/checkpoint']"}}
          envFrom:
            - secretRef: {name: dogma-reader}  # DOGMA_STORE, and keys that may only read it.
          volumeMounts:
            - {name: model, mountPath: /model}
            - {name: trust, mountPath: /trust}
          resources: {requests: {cpu: 50m, memory: 128Mi}, limits: {cpu: 1, memory: 256Mi}}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      containers:
        - name: server
          image: dogma-operator  # Any image with Python would do.
          command: [python, /scripts/serve.py]
          env:
            - name: MODEL
              valueFrom: {fieldRef: {fieldPath: "metadata.annotations['dogma.dev/candidate']"}}
          ports: [{containerPort: 8000}]
          readinessProbe:
            tcpSocket: {port: 8000}
            periodSeconds: 1
          # A pod that is told to stop still gets requests until every node has heard of it.
          lifecycle:
            preStop: {sleep: {seconds: 10}}
          volumeMounts:
            - {name: model, mountPath: /model, readOnly: true}
            - {name: scripts, mountPath: /scripts}
          resources: {requests: {cpu: 50m, memory: 32Mi}, limits: {cpu: 1, memory: 128Mi}}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - {name: model, emptyDir: {}}
        - {name: trust, configMap: {name: dogma-trust}}
        - {name: scripts, configMap: {name: tickets-server}}
---
apiVersion: v1
kind: Service
metadata: {name: tickets}
spec:
  selector: {app: tickets}
  ports: [{port: 8000}]
