"""Each command parses its options, and calls the rest."""
