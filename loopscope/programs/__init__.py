"""The host's side of a program that it is attached to: its runs, its breakpoints, and its command."""
