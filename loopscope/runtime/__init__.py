"""The part that runs beside the user's graph, in their interpreter.

It may use Python 3.10, and only the packages that LangGraph itself brings.
"""
