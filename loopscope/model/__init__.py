"""Plain data that both processes know. This package imports only the standard library.

No record is changed once it is made. Frozen dataclasses are slow to build, so those of every step are
left unfrozen.
"""
