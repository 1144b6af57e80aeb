"""Serves the live model over HTTP."""
