"""The API server, and what the operator knows of it."""
