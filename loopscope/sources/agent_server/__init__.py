"""A LangGraph Agent Server as a source of runs. Nothing here changes anything on it."""
