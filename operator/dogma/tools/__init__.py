"""What a user does to a store beside the loop: verify, prune, import, pull, and open the sealed split."""
