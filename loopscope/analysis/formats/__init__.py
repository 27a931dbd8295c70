"""Reads saved messages, in each provider's form, as calls and results."""
