"""Which parent and which mutation to try next, and the trials that tell."""
