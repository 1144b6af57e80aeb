"""What acts on a decision once it is recorded. Each follower works, and fails, on its own."""
