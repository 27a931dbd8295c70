"""Applies an edit to the user's own values, and works out the checkpoint that it makes."""
