"""The built-in deliverers, which hand a live model to MLflow, an OCI registry or a Git repository."""
