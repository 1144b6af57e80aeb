"""The rows inside files of `kind: files`: reading them, comparing them, and cutting them out."""
