"""Which parent to go on from, and which mutation to give it."""
