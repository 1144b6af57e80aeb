apiVersion: v1
kind: ResourceQuota
metadata: {name: nightly}
spec:
  hard: {requests.cpu: "8", requests.memory: 16Gi, limits.cpu: "32", limits.memory: 64Gi, count/jobs.batch: "8"}
