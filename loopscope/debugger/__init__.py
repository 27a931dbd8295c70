"""Drives one run of any compiled graph: stepping, breakpoints, answers and forks."""
