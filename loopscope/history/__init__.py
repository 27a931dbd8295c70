"""Checkpoint databases as runs, steps and branches. State is loaded only when asked for."""
