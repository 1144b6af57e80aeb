"""The followers that write to the cluster."""
