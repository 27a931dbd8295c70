"""Lets an editor attach to a worker, through the debugpy of the user's environment."""

import os
import socket
import sys
from functools import cache
from importlib import import_module

from loopscope.model.errors import LoopscopeError, summary_of

_HOST = "127.0.0.1"
_USUAL_PORT = 5678  # what editors fill in


@cache
def admit_editor() -> int:
    """The port. debugpy can listen only once in a process."""
    os.environ.setdefault("PYDEVD_DISABLE_FILE_VALIDATION", "1")  # its warning is about the standard library
    try:
        debugpy = import_module("debugpy")
    except ImportError:
        raise LoopscopeError(
            f"The graph's environment has no debugpy. Run {sys.executable} -m pip install debugpy, "
            "and choose this again."
        ) from None
    try:
        port: int = debugpy.listen((_HOST, _USUAL_PORT if _is_free(_USUAL_PORT) else 0))[1]
    except RuntimeError as error:
        raise LoopscopeError(f"debugpy cannot listen ({summary_of(error)}). Reload the code.") from None
    return port


def _is_free(port: int) -> bool:
    try:
        socket.create_server((_HOST, port)).close()
    except OSError:
        return False
    return True
