"""The Runs tab: the list of runs, and the ways to open something else."""
