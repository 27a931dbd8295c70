"""What counts as a secret, and the one policy that hides secrets. Standard library only."""
