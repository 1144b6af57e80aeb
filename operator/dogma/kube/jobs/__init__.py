"""Tasks as Kubernetes Jobs."""
