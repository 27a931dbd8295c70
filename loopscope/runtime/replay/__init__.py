"""Gives calls the outcomes that the host has for them, and keeps a replay off the network."""
