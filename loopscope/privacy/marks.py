"""What is written in place of a secret."""

HIDDEN = "***"  # in what is only read: errors, output, the terminal and shared runs
# In data that may come back to a graph: a recording, or a program's state. Ordinary text has stars too, so
# this is one that can be recognised for certain.
STAND_IN = "<hidden-by-loopscope>"
