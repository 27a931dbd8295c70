"""Reads what a compiled graph is made of, without running it."""
