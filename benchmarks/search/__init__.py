"""The loop against other searches."""
