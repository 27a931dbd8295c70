"""Raises a recorded error again. Its class is used only if its module is loaded already."""

import sys
from contextlib import suppress
from functools import reduce
from types import SimpleNamespace
from typing import Any

from loopscope.model.errors import text_of
from loopscope.values.objects import built


def error_from(raised: dict[str, Any]) -> BaseException:
    """From what `requests.raised_of` kept. No constructor is called, because each takes other arguments."""
    module, _, path = raised["class"].partition(":")
    message, kind = raised["message"], _loaded(module, path)
    try:
        error = _filled(kind, raised)
        if text_of(error) == message:
            return error
    except Exception:  # Pydantic's, for one, is made only by Pydantic
        kind = next(base for base in kind.__mro__ if base.__module__ == "builtins")
    members = {"__str__": lambda self: message, "__module__": module}
    return _filled(type(path.rpartition(".")[2], (kind,), members), raised)


def _loaded(module: str, path: str) -> Any:
    with suppress(KeyError, AttributeError):
        kind = reduce(getattr, path.split("."), sys.modules[module])
        if isinstance(kind, type) and issubclass(kind, BaseException):
            return kind
    kinds: list[Any] = [Exception]
    for kind in kinds:  # one that is defined in a function cannot be reached by its name
        kinds += type.__subclasses__(kind)
    named = (kind for kind in reversed(kinds) if (kind.__module__, kind.__qualname__) == (module, path))
    return next(named, None) or type(path.rpartition(".")[2], (Exception,), {"__module__": module})


def _filled(kind: Any, raised: dict[str, Any]) -> BaseException:
    arguments = built(raised.get("args", []))
    error: BaseException = kind(*arguments) if kind.__module__ == "builtins" else kind.__new__(kind)
    error.args = tuple(arguments)
    vars(error).update(built(raised.get("fields", {})))
    if "status" in raised:
        vars(error)["response"] = SimpleNamespace(status_code=raised["status"], headers={})
    return error
