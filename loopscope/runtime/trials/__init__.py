"""Calls the model of a recorded call again, outside any run."""
