"""Serves the queries to a coding agent, by the Model Context Protocol. It only reads."""
