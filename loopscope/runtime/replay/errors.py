"""Raises a recorded error again. Its class is used only if its module is loaded already."""

from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from loopscope.model.errors import text_of
from loopscope.values.described import short_name
from loopscope.values.http import response_from
from loopscope.values.objects import built, class_named


def error_from(raised: dict[str, Any]) -> BaseException:
    """From what `requests.raised_of` kept. No constructor is called, because each takes other arguments."""
    module, _, path = raised["class"].partition(":")
    message, kind = raised["message"], _loaded(raised["class"])
    try:
        error = _filled(kind, raised)
        if text_of(error) == message:
            return error
    except Exception:  # Pydantic's, for one, is made only by Pydantic
        kind = next(base for base in kind.__mro__ if base.__module__ == "builtins")
    members = {"__str__": lambda self: message, "__module__": module}
    return _filled(type(path.rpartition(".")[2], (kind,), members), raised)


def _loaded(name: str) -> Any:
    with suppress(ValueError, TypeError):  # there is none, or it is no class
        if issubclass(kind := class_named(name), BaseException):
            return kind
    return type(short_name(name), (Exception,), {"__module__": name.partition(":")[0]})


def _filled(kind: Any, raised: dict[str, Any]) -> BaseException:
    arguments = built(raised.get("args", []))
    error: BaseException = kind(*arguments) if kind.__module__ == "builtins" else kind.__new__(kind)
    error.args = tuple(arguments)
    vars(error).update(built(raised.get("fields", {})))
    vars(error).update({name: error_from(inner) for name, inner in raised.get("errors", {}).items()})
    if (response := response_from(raised["response"]) if "response" in raised else None) is not None:
        vars(error).update(response=response, request=response.request, _request=response.request)
    elif "status" in raised:
        vars(error)["response"] = SimpleNamespace(status_code=raised["status"], headers={})
    return error
