"""What is kept of a model's settings and of an error, beside a call's messages."""

from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from loopscope.model.errors import text_of
from loopscope.privacy.marks import STAND_IN
from loopscope.privacy.policy import hide
from loopscope.values.exact import Writer, is_data, read
from loopscope.values.secret_settings import has_secret

TOOL_OPTIONS = ("tools", "functions")


def request_of(model_and_options: list[Any]) -> dict[str, Any]:
    """From what LangChain tells a callback: the model as it serialises it, and the call's options."""
    model, options = model_and_options
    settings = {name: one for name, one in model.get("kwargs", {}).items() if not _is_serialised(one)}
    return {
        "class": ".".join(model.get("id", ())),
        "settings": kept_settings(settings),
        "options": kept_settings(options),
    }


def model_name(model: Any) -> str:
    """Of a chat model or of embeddings. No property of theirs is run."""
    fields = getattr(vars(model).get("bound", model), "__dict__", {})
    names = (fields.get(name) for name in ("model_name", "model", "model_id"))
    return next((name for name in names if isinstance(name, str)), type(model).__name__)


def _is_serialised(value: Any) -> bool:
    """A secret, or an object such as a client."""
    return isinstance(value, dict) and "lc" in value and "type" in value


def kept_settings(entries: dict[str, Any]) -> dict[str, Any]:
    stored = {name: _schema_or_itself(value) for name, value in entries.items() if value is not None}
    return {
        name: value
        for name, value in stored.items()
        if is_data(value) and (_is_a_schema(value) or not has_secret(name, value))
    }


def _schema_or_itself(value: Any) -> Any:
    if isinstance(value, type) and issubclass(value, BaseModel):
        with suppress(Exception):  # the provider's client will say what is wrong with it
            return value.model_json_schema()
    return value


def _is_a_schema(value: Any) -> bool:
    """It may describe a field that is named `token`, and holds none."""
    return isinstance(value, dict) and not value.keys().isdisjoint(("properties", "json_schema", "format"))


def raised_of(error: BaseException) -> dict[str, Any]:
    """Enough to raise it again, for code that catches it by its class or reads its status."""
    fields = {name: value for name, value in vars(error).items() if not name.startswith("_")}
    status = getattr(fields.get("response"), "status_code", None)
    said = {
        "message": text_of(error),
        "args": [one if is_data(one) else text_of(one) for one in error.args],
        "fields": {name: one for name, one in fields.items() if is_data(one)},
    }
    return {
        "class": f"{type(error).__module__}:{type(error).__qualname__}",
        **read(
            hide(Writer().write(said), STAND_IN), with_classes=True
        ),  # it may quote the key that it refused
        **({"status": status} if isinstance(status, int) else {}),
    }
