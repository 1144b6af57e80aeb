"""The other four stages: train, challenge, archive and promote. Start with `lifecycle` and `decide`."""
