"""Recordings: one branch of a run in a file, and replaying it against today's code."""
