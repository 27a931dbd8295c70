"""What a compiled graph is made of, read without running it."""
