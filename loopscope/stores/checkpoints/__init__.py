"""LangGraph's own tables, as other programs write them. Nothing here changes them."""
