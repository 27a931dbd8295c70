"""From a file, a project or the source of a design to a compiled graph."""
