"""Makes checkpoints of the local graph out of what an Agent Server tells of a thread."""
