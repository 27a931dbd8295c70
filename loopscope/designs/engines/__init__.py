"""One module for each engine. Each writes the body of `build_graph`."""
