"""What the ledger means to a person. The laptop, the cluster and the report show the same objects."""
