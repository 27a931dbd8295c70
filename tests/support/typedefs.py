"""Writes the browser's types from the Python records. `make types` runs this."""

import dataclasses
import json
import re
import textwrap
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

from pydantic import BaseModel

from loopscope.files.paths import COMPONENTS
from loopscope.sessions import protocol

FILE = COMPONENTS / "protocol.js"
_SIMPLE = {
    str: "string",
    int: "number",
    float: "number",
    bool: "boolean",
    NoneType: "null",
    None: "null",
    Any: "any",
}
_ALIASES = ("Verb", "Kind", "StopReason", "Ranges", "Change", "Moving", "Still", "PageCommand")


def _is_a_record(kind):
    return isinstance(kind, type) and (
        issubclass(kind, BaseModel) or dataclasses.is_dataclass(kind) or is_typeddict(kind)
    )


def _type(kind, named=_ALIASES):
    if alias := next((name for name in named if getattr(protocol, name) == kind), None):
        return alias
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _type(parts[0], named)
    if origin is Literal:
        return " | ".join(map(json.dumps, parts))
    if origin in (Union, UnionType):
        return " | ".join(map(_type, parts))
    if origin is dict:
        return f"Record<{_type(parts[0])}, {_type(parts[1])}>"
    if origin is tuple and parts[-1] is not ...:
        return f"[{', '.join(map(_type, parts))}]"
    if origin in (list, tuple):
        return f"({item})[]" if " | " in (item := _type(parts[0])) else f"{item}[]"
    return kind.__name__ if _is_a_record(kind) else _SIMPLE[kind]


def _optional_fields(record):
    """The page may leave out what has a default. The server sends every field of a dataclass."""
    if issubclass(record, BaseModel):
        return {name for name, field in record.model_fields.items() if not field.is_required()}
    return getattr(record, "__optional_keys__", ())


def _record(record):
    hints, optional = get_type_hints(record), _optional_fields(record)
    names = record.model_fields if issubclass(record, BaseModel) else hints
    return "{" + ", ".join(f"{name}{'?' * (name in optional)}: {_type(hints[name])}" for name in names) + "}"


def _lines(text):
    """No line ends inside a quoted name."""
    whole = re.sub(r'"[^"]*"', lambda quoted: quoted[0].replace(" ", "\0"), text)
    lines = textwrap.wrap(whole, 108, initial_indent=" * ", subsequent_indent=" *   ", break_long_words=False)
    return [line.replace("\0", " ") for line in lines]


def _note_records(kind, records):
    """With those that it refers to, which other modules may define."""
    if _is_a_record(kind) and kind is not BaseModel and kind.__name__ not in records:
        records[kind.__name__] = kind
        hints = {} if issubclass(kind, BaseModel) else get_type_hints(kind)
        for hint in hints.values():
            _note_records(hint, records)
    for part in get_args(kind):
        _note_records(part, records)


def source():
    records = {}
    for one in vars(protocol).values():
        _note_records(one, records)
    names = {
        command: get_args(command.model_fields["do"].annotation)[0]
        for command in get_args(protocol.PageCommand)
    }
    results = (f"{json.dumps(name)}: {_type(protocol.RESULTS[command])}" for command, name in names.items())
    types = {
        **{name: _type(getattr(protocol, name), named=()) for name in _ALIASES},
        **{name: _record(record) for name, record in records.items() if not name.startswith("_")},
        "Results": "{" + ", ".join(results) + "}",
    }
    lines = [line for name, text in types.items() for line in _lines(f"@typedef {{{text}}} {name}")]
    empty = json.dumps(protocol.State(protocol.Place(None)), default=vars, indent=2)
    return "\n".join(
        [
            "// Written by `make types` from loopscope/sessions/protocol.py, which explains each record.",
            "\n/**",
            *lines,
            " */\n",
            "/**",
            " * The state before the server has said anything, and that of a shared run.",
            " * @type {State}\n */\n// prettier-ignore",
            f"export const NO_STATE = {empty};\n",
        ]
    )


if __name__ == "__main__":
    FILE.write_text(source(), encoding="utf-8")
