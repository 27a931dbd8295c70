"""Plain data that both processes know. This package imports only the standard library.

No record is changed once it is made. Those of every step are not frozen only because that is slow to make.
"""
