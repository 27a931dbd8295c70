"""The tables of the user's own runs. docs/architecture.md describes their format."""
