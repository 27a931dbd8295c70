"""Where runs come from: our own store and other programs' checkpoints, behind one protocol."""
