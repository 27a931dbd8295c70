"""Records the graph calls that a program makes by itself, and holds them when the host says so."""
