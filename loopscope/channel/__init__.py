"""How the host and a worker talk: records as bytes, over a connection that only the two have."""
