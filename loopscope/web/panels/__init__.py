"""The tabs beside the debugger. Each module has a `panel` function."""
