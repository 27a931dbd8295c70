"""Every private name of LangGraph and LangChain that is used, and every difference between their releases."""
