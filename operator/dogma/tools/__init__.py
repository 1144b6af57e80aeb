"""What a user does to a store beside the loop, such as to verify, attest, import, pull, prune or erase."""
