"""What a signed statement is made of. `dogma.tools.attest` puts the parts together."""
