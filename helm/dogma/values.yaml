# The namespaces that the operator serves; they must exist. Empty means the release's namespace.
namespaces: []
# Watch every namespace. Jobs still need what the chart puts in those named above.
allNamespaces: false

images:
  # Images are <prefix>dogma-operator:<tag> and so on, as `make images` names them.
  prefix: ""
  tag: "" # default: the chart's appVersion
  # A whole reference here replaces the derived one.
  operator: ""
  trainer: ""
  trainerCuda: ""
  evaluator: ""
  evaluatorCuda: ""
  deliverer: ""
user: 65532 # that every pod runs as; 0 leaves it to the cluster, which on OpenShift is done anyway
imagePullPolicy: IfNotPresent
imagePullSecrets: [] # names; each must exist in the release's namespace and those served

store:
  uri: "" # s3://bucket/prefix; or set seaweedfs.enabled
  endpoint: "" # for a server other than AWS
  region: us-east-1
  # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, in the release's namespace and those served.
  secret: ""
  # Or an IAM role. Its token goes to the operator's own containers, never to a workload.
  roleArn: ""
  proxy: "" # http://host:port, for the store and STS alone
  caConfigMap: "" # with a private CA as ca.crt, in the release's namespace and those served

# A single S3 server inside the cluster, for a trial: not replicated, not backed up.
seaweedfs:
  enabled: false
  image: chrislusf/seaweedfs:4.18 # conditional writes are atomic from 4.18
  persistence:
    enabled: true # if false, every model is lost with the pod
    size: 20Gi
    storageClass: "" # default: the cluster's
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {cpu: 2, memory: 4Gi}

jobs:
  serviceAccount: dogma-job # made by the chart, with no token and no rights
  # What the author of a Cycle may name in a workload.
  allowedServiceAccounts: []
  allowedSecrets: []
  allowedClaims: []
  allowedPriorityClasses: []
  allowedAnnotations: [karpenter.sh/do-not-disrupt, cluster-autoscaler.kubernetes.io/safe-to-evict]
  # For every Job, unless its workload says otherwise.
  priorityClassName: ""
  annotations: # These keep autoscalers from moving a pod while it works.
    karpenter.sh/do-not-disrupt: "true"
    cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
  resources: # Add ephemeral-storage where the cluster gives little by default, as GKE Autopilot does.
    transfer: # each of the containers that move a Job's files
      requests: {cpu: 50m, memory: 128Mi}
      limits: {cpu: 2, memory: 1Gi}
    audit: # and the build of a Corpus, and a built-in deliverer
      requests: {cpu: 100m, memory: 512Mi}
      limits: {cpu: 4, memory: 4Gi}
    workload: {} # for a trainer or an evaluator that names none
  gpuResource: nvidia.com/gpu
  pendingDeadlineSeconds: 1800

# What a LivePointer's `deliver` may use.
deliver:
  rollouts: false # lets the operator patch the Deployments, StatefulSets and InferenceServices that opt in
  allowedSecrets: [] # for deliverers alone
# What the operator itself may call for a LivePointer's `watch` and `notify`.
outbound:
  allowedHosts: [] # such as prometheus.monitoring.svc:9090, hooks.slack.com or "*.example.com"
  allowedSecrets: []
attestation:
  keySecret: "" # in the release's namespace, with a private key as key.pem; every promotion is then signed

operator:
  env: {} # such as HTTPS_PROXY, NO_PROXY and REQUESTS_CA_BUNDLE, for outbound calls
  replicas: 1 # more are safe, but no faster
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {cpu: 2, memory: 512Mi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# `dogma serve` for one pointer's built-in models. It has no authentication: see docs/tasks/serving.md.
serve:
  enabled: false
  pointer: ""
  namespace: "" # the pointer's; default: the first that the operator serves
  replicas: 1
  args: [] # more options, such as --max-rate=20
  secret: "" # keys with fewer rights than the store's, in the release's namespace
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {cpu: 2, memory: 2Gi}
  nodeSelector: {}
  tolerations: []

networkPolicy:
  enabled: true
  # Addresses that Job pods cannot reach. These hand out the node's or the pod's cloud credentials.
  blockedEgress:
    - 169.254.169.254/32
    - 169.254.170.23/32
    - fd00:ec2::254/128
    - fd00:ec2::23/128

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor:
    enabled: false
    interval: 30s
  alerts:
    enabled: false
    disabled: [] # names from files/alerts.yaml
  labels: {} # on both; kube-prometheus-stack selects them by `release: <its release>`
  dashboard:
    enabled: false
    namespace: "" # default: the release's
    labels: {grafana_dashboard: "1"} # what Grafana's sidecar looks for

admissionPolicies:
  enabled: true
  requireRequester: false # refuses an approval or a release that does not say who asks
userRoles:
  enabled: true
crds:
  enabled: true # false for a second release in one cluster
