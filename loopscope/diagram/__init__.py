"""From a compiled graph to a topology, and from that to each picture format."""
