"""How a value fails its JSON Schema, as far as that can be said without the user's class."""

from dataclasses import dataclass
from typing import Any

from jsonschema import Draft202012Validator, ValidationError
from jsonschema.exceptions import UnknownType
from pydantic import TypeAdapter
from referencing import Registry
from referencing.exceptions import Unresolvable

from loopscope.values.plain import plain, shorten

_CONVERTED: dict[str, TypeAdapter[Any]] = {
    "integer": TypeAdapter(int),
    "number": TypeAdapter(float),
    "boolean": TypeAdapter(bool),
}


@dataclass(frozen=True)
class Misfit:
    text: str
    is_certain: bool = True  # a validator of the class may well convert a value of another type


def misfit(value: Any, schema: Any) -> Misfit | None:
    if not isinstance(schema, dict):
        return None
    try:  # with a registry of its own, a `$ref` to an address is not fetched
        errors = list(Draft202012Validator(schema, registry=Registry()).iter_errors(plain(value)))
    except (Unresolvable, UnknownType, RecursionError, TypeError, AttributeError, ValueError):
        return None  # the schema is not a standard one, as Gemini's are not
    found = [one for one in map(_misfit, errors) if one]
    return next((one for one in found if one.is_certain), next(iter(found), None))


def _misfit(error: ValidationError) -> Misfit | None:
    place = ".".join(map(str, error.absolute_path))
    schema: Any = error.schema
    given: Any = error.instance
    if error.validator == "required":
        # A strict mode lists every field as required, also those that the class has a default for.
        fields = schema.get("properties", {})
        lacking = [name for name in schema["required"] if name not in given]
        lacking = [
            name
            for name in lacking
            if not isinstance(fields.get(name), dict) or "default" not in fields[name]
        ]
        named = ", ".join(repr(f"{place}.{name}".lstrip(".")) for name in lacking)
        return (
            Misfit(f"it lacks {named}, which {'are' if lacking[1:] else 'is'} required") if lacking else None
        )
    if error.validator == "additionalProperties" or (error.validator == "type" and _converts(given, schema)):
        return None
    if error.validator == "anyOf" and any(_converts(given, one) for one in schema["anyOf"]):
        return None
    return Misfit(f"{place}{place and ': '}{shorten(error.message, 160)}", is_certain=not place)


def _converts(value: Any, schema: Any) -> bool:
    """Pydantic takes "3" for a number."""
    try:
        _CONVERTED[str(schema.get("type"))].validate_python(value)
    except (KeyError, ValueError, AttributeError):
        return False
    return True
