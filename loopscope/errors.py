"""The errors that users see. Each message names the cause and the fix."""


class LoopscopeError(ValueError):
    """Bad input: a target, design, file, edit or command that cannot be used as given."""


class StorageError(LoopscopeError):
    """A database that cannot be opened, read or written."""
