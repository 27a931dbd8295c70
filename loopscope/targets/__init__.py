"""From what the user names (a file, a project or a design) to a compiled graph and its input."""
