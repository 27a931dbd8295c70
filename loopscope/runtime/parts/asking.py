"""Gets an answer of a known type from a person or a model."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langgraph.types import interrupt
from pydantic import TypeAdapter


def converted(answer: Any, kind: type) -> Any:
    """Takes "3" for a number and "yes" for True. Raises ValueError if the answer does not fit."""
    if kind is str:
        return str(answer) if isinstance(answer, str) else json.dumps(answer)
    is_json = kind in (list, dict) and isinstance(answer, str)
    return TypeAdapter(kind).validate_python(json.loads(answer) if is_json else answer)


def ask_person(question: str, kind: type = str, choices: Sequence[str] = ()) -> Any:
    """Pause the run until a person gives an answer that fits."""
    request = {"question": question, **({"choices": list(choices)} if choices else {})}
    wanted = {bool: "yes or no", int: "a whole number", float: "a number"}.get(
        kind, f"a JSON {kind.__name__}"
    )
    problem = f"Answer {' or '.join(choices) or wanted}."
    answer = interrupt(request)
    while True:
        try:
            value = converted(answer, kind)
            if not choices or value in [converted(choice, kind) for choice in choices]:
                return value
        except ValueError:
            pass
        answer = interrupt({**request, "problem": problem})


def ask_model(
    model: BaseChatModel, messages: Sequence[BaseMessage], schema: dict[str, Any]
) -> dict[str, Any]:
    """A value for each of the schema's fields."""
    reply: Any = model.with_structured_output(schema, include_raw=True).invoke(messages)
    fields, given = schema["properties"], reply["parsed"]
    if not isinstance(given, dict):
        given = fields_in(reply["raw"].text.strip(), list(fields))
    return {name: checked_field(name, field, given.get(name)) for name, field in fields.items()}


def fields_in(words: str, names: Sequence[str]) -> dict[str, Any]:
    """A reply in words will do if it is a JSON object of the fields, or the value of the only one."""
    with suppress(ValueError):
        if isinstance(found := json.loads(words), dict) and found.keys() & names:
            return found
    return dict.fromkeys(names, words) if words and len(names) == 1 else {}


def checked_field(name: str, field: Mapping[str, Any], value: Any) -> Any:
    kinds = {"string": str, "integer": int, "number": float, "boolean": bool, "array": list, "object": dict}
    try:
        if value is not None and value in field.get("enum", [value]):
            return converted(value, kinds[field["type"]])
    except ValueError:
        pass
    wanted = " or ".join(field.get("enum", ())) or f"of type {field['type']}"
    raise ValueError(f"The model gave {value!r} for {name}, which must be {wanted}.")
