"""What the page and the command line ask of runs. Neither works any of this out by itself."""
