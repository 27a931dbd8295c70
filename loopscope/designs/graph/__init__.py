"""Graph designs: their format, their problems, and the source that they compile to."""
