"""The graph builder: edits of a design, and what the page shows of one. Nothing here runs a graph."""
