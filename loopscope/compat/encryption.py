"""Tells whether a checkpointer encrypts what it stores, without calling it."""

from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver

_DEEPEST = 4  # savers and serializers that wrap others


def encrypts(saver: Any) -> bool:
    """LangGraph's EncryptedSerializer counts, and so does a class of the user's that is named for the job."""
    return isinstance(saver, BaseCheckpointSaver) and _encrypts(saver, _DEEPEST)


def _encrypts(part: Any, depth: int) -> bool:
    if any(
        word in kind.__name__.lower() for kind in type(part).__mro__ for word in ("crypt", "cipher", "fernet")
    ):
        return True
    is_saver = isinstance(part, BaseCheckpointSaver)
    if not (depth and (is_saver or hasattr(type(part), "dumps_typed"))):
        return False
    inside = [*getattr(part, "__dict__", {}).values(), *([part.serde] if is_saver else [])]
    return any(_encrypts(one, depth - 1) for one in inside)
