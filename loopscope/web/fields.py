"""A widget for each field of a schema. What a widget shows is what is sent."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import streamlit as st
from langchain_core.messages import HumanMessage

from loopscope.files.reader import parse_json
from loopscope.model.errors import LoopscopeError
from loopscope.model.fields import Field
from loopscope.targets.inputs import json_or_text
from loopscope.values.edits import with_edits
from loopscope.values.plain import counted, plain, to_json
from loopscope.values.secret_settings import is_secret
from loopscope.web import state, text

Read = Callable[[], Any]  # gives the value once the form is sent, or raises
_UNSET: Any = object()  # the key is left out, so that the graph's own default applies
_LARGEST_IN_A_WIDGET = 2**53 - 1


def field_widgets(
    fields: Sequence[Field], given: Mapping[str, Any], key: str, conversation: str | None = None
) -> Read:
    reads: dict[str, Read] = {}
    for field in fields:
        first = given.get(field.name, _UNSET if field.default is None else field.default)
        draw = _conversation if field.name == conversation else _widget
        reads[field.name] = draw(field, first, f"{key}-{field.name}")

    def read() -> dict[str, Any]:
        values = {name: read_one() for name, read_one in reads.items()}
        for field in fields:
            if field.required and values[field.name] is _UNSET:
                raise LoopscopeError(f"{field.name} is required. Fill it in.")
        return {name: value for name, value in values.items() if value is not _UNSET}

    return read


def _widget(field: Field, first: Any, key: str) -> Read:
    label = text.label(field.name) + " *" * field.required
    common: dict[str, Any] = {"key": key, "help": text.plain_text(field.description) or None}
    is_blank = first is _UNSET or first is None
    # What an empty widget stands for, which its placeholder says.
    if first is None or (field.takes_none and field.default is not None):
        emptied, empty = None, "None"
    elif field.default is None:
        emptied, empty = _UNSET, "Not set"
    else:
        emptied, empty = field.default, f"Default: {to_json(field.default)}"[:60]
    if field.kind in ("choice", "flag"):
        options = list(field.choices or (True, False))
        place = next(
            (i for i, one in enumerate(options) if not is_blank and to_json(one) == to_json(first)), None
        )
        if is_blank or place is not None:
            state.preset(key, place)
            chosen = st.selectbox(
                label,
                range(len(options)),
                None,
                lambda i: str(plain(options[i])),
                placeholder=empty,
                **common,
            )
            return lambda: emptied if chosen is None else options[chosen]
    elif field.kind in ("integer", "number") and (is_blank or _fits_a_widget(field, first)):
        kind = int if field.kind == "integer" else float
        state.preset(key, None if is_blank else kind(first))
        form = None if kind is int else "%.15g"
        number = st.number_input(label, value=None, step=kind(1), format=form, placeholder=empty, **common)
        return lambda: emptied if number is None else first if number == first else number
    elif field.kind == "text" and (is_blank or isinstance(first, str)):
        shown = "" if is_blank else first
        if is_secret(field.name, shown or "anything"):
            typed = st.text_input(label, shown, type="password", **common)
        else:  # a one-line field would drop the line breaks of what is pasted into it
            typed = st.text_area(label, shown, "content", **common)
        return lambda: first if _is_unchanged(typed, shown) else typed
    hint = f"JSON: {field.type_name}"[:60] if emptied is _UNSET else empty
    return _json_widget(field, label, first, emptied, {**common, "placeholder": hint})


def _fits_a_widget(field: Field, value: Any) -> bool:
    kinds = (int,) if field.kind == "integer" else (int, float)
    return type(value) in kinds and abs(value) <= _LARGEST_IN_A_WIDGET


def _is_unchanged(typed: str, shown: str) -> bool:
    """A browser rewrites line ends."""
    return typed in (shown, shown.replace("\r\n", "\n"))


def _json_widget(field: Field, label: str, first: Any, emptied: Any, common: dict[str, Any]) -> Read:
    shown = "" if first is _UNSET or first is None else json_text(first)
    typed = st.text_area(label, shown, "content", **common)

    def read() -> Any:
        if not typed.strip():
            return emptied
        is_structured = field.type_name.lower().startswith(
            ("list", "dict", "sequence", "mapping", "set", "tuple")
        )
        return with_edits(
            None if first is _UNSET else first,
            (parse_json if is_structured else json_or_text)(typed, field.name),
        )

    return read


def _conversation(field: Field, first: Any, key: str) -> Read:
    """The last message as text if it is the user's, and those before it as JSON."""
    if isinstance(first, list | tuple):
        messages = list(first)
    else:
        messages = [] if first is _UNSET or first is None else [first]
    name, last = text.label(field.name), messages[-1] if messages else {"role": "user", "content": ""}
    said = _human_text(last)
    if said is None:
        return _json_widget(field, f"{name} (JSON)", first, [], {"key": key})
    earlier: Read = list
    if messages[:-1]:
        with st.expander(f"After {counted(len(messages) - 1, 'earlier message')}"):
            earlier = _json_widget(
                field, f"Earlier {name} (JSON)", messages[:-1], [], {"key": f"{key}-earlier"}
            )
    label = f"{name} (the last human message)" if messages[:-1] else f"{name} (one human message)"
    typed = st.text_area(label, said, "content", key=key)

    def read() -> list[Any]:
        before = earlier()
        if not isinstance(before, list):
            raise LoopscopeError(f"The earlier {field.name} must be a JSON list.")
        newest = last if _is_unchanged(typed, said) else _with_text(last, typed)
        return [*before, *[newest] * bool(typed)]

    return read


def _human_text(message: Any) -> str | None:
    match message:
        case str(said) | ["user" | "human", str(said)] | HumanMessage(content=str(said)):
            return said
        case {"role": "user" | "human", "content": str(said)} | {"type": "human", "content": str(said)}:
            return said
    return None


def _with_text(message: Any, said: str) -> Any:
    if isinstance(message, dict):
        return {**message, "content": said}
    if isinstance(message, HumanMessage):
        return message.model_copy(update={"content": said})
    return said if isinstance(message, str) else [message[0], said]


def json_text(value: Any) -> str:
    """On one line if it is short."""
    flat = to_json(value)
    return flat if len(flat) <= 38 else to_json(value, 1)
