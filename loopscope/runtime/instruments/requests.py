"""What is kept of a model's settings and of an error, beside a call's messages."""

from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from loopscope.model.errors import text_of
from loopscope.privacy.marks import STAND_IN
from loopscope.privacy.policy import hide
from loopscope.values.exact import Writer, is_data, read
from loopscope.values.http import response_data
from loopscope.values.secret_settings import has_secret, is_secret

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
    names = map(model_fields(model).get, ("model_name", "model", "model_id"))
    return next((name for name in names if isinstance(name, str)), type(model).__name__)


def model_fields(model: Any) -> dict[str, Any]:
    """A copy, with what `bind` has added."""
    own = getattr(model, "__dict__", {})
    return {**model_fields(own["bound"]), **own.get("kwargs", {})} if "bound" in own else dict(own)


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


def with_stand_ins(entries: dict[str, Any]) -> dict[str, Any]:
    """Settings that are only looked at. One secret, such as a header, does not take the others with it."""
    kept = kept_settings(entries)
    return {
        name: kept[name] if name in kept else with_stand_ins(one) if _has_entries(name, one) else STAND_IN
        for name, one in entries.items()
        if name in kept or (is_data(one) and one is not None)
    }


def _has_entries(name: str, value: Any) -> bool:
    return isinstance(value, dict) and not is_secret(name, value)


def _schema_or_itself(value: Any) -> Any:
    if isinstance(value, type) and issubclass(value, BaseModel):
        with suppress(Exception):  # the provider's client will say what is wrong with it
            return value.model_json_schema()
    return value


def _is_a_schema(value: Any) -> bool:
    """It may describe a field that is named `token`, and holds none."""
    return isinstance(value, dict) and not value.keys().isdisjoint(("properties", "json_schema", "format"))


def raised_of(error: BaseException, depth: int = 0) -> dict[str, Any]:
    """Enough to raise it again, for code that catches it by its class or reads its response."""
    fields = {name: value for name, value in vars(error).items() if not name.startswith("_")}
    status = getattr(fields.get("response"), "status_code", None)
    said = {
        "message": text_of(error),
        "args": [one if is_data(one) else text_of(one) for one in error.args],
        "fields": {name: one for name, one in fields.items() if is_data(one)},
    }
    inner = {name: one for name, one in fields.items() if isinstance(one, BaseException) and depth < 3}
    more = {
        "status": status if isinstance(status, int) else None,
        "response": response_data(fields.get("response")),
        "errors": {name: raised_of(one, depth + 1) for name, one in inner.items()},
    }
    return {
        "class": f"{type(error).__module__}:{type(error).__qualname__}",
        # It may quote the key that it refused.
        **read(hide(Writer().write(said), STAND_IN), with_classes=True),
        **{name: part for name, part in more.items() if part},
    }
