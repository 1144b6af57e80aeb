"""What was decided: the events, the snapshot after each, and the record of what is live."""
