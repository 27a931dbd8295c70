"""From a design to a compiled graph, and to a module that the user can commit."""
