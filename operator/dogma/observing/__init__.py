"""What is seen of a live model in service: traces, their diagnosis, and the counts that the store keeps."""
