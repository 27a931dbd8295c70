"""Holds a LangGraph stream between supersteps. It runs on LangGraph's threads, and decides nothing."""
