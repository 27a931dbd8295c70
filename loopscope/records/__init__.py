"""Plain data that both processes know. This package imports only the standard library."""
