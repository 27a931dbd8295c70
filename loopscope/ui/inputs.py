"""The form that starts a run of the user's own graph, made from its input and context schemas."""

from typing import Any

import streamlit as st

from loopscope.errors import LoopscopeError
from loopscope.plain import to_json
from loopscope.reading import parse_object
from loopscope.redaction import is_secret_name
from loopscope.targets.inputs import checked_input, json_or_text, parse_input
from loopscope.targets.schemas import Field, context_fields, input_fields, messages_key
from loopscope.targets.target import Target
from loopscope.ui import text
from loopscope.ui.workspace import Workspace


def input_form(space: Workspace) -> None:
    target = space.target
    if target is None:
        return
    fields, key = input_fields(target.graph), f"input-{space.forms}"
    current = space.session.first_input() if space.session and space.session.run else None
    modes = ["Form", "JSON"] if fields else ["JSON"]
    mode = st.segmented_control("Input", modes, default=modes[0], required=True, key=key)
    with st.form(f"{key}-form", border=False):
        if mode == "Form":
            typed = {field.name: _input_widget(target, field, current, key) for field in fields}
            context = _context_widgets(space, target, key)
        else:
            whole = st.text_area(
                "Input (JSON)", to_json(current, 2) if current else "", 180, key=f"{key}-json"
            )
            raw_context = st.text_area("Context (JSON)", _shown(space.context), 68, key=f"{key}-context")
        config = st.text_area(
            "Config (JSON)",
            _shown({name: value for name, value in space.config.items() if value}),
            68,
            key=f"{key}-config",
            placeholder='{"recursion_limit": 25, "configurable": {}}',
        )
        started = st.form_submit_button("Start a run", type="primary", width="stretch")
    if started:
        try:
            if mode == "Form":
                input = checked_input(target.graph, _values(fields, typed, messages_key(target.graph)))
                given = _values(context_fields(target.graph), context, None)
            else:
                input = parse_input(target, whole)
                given = parse_object(raw_context, "The context") if raw_context.strip() else {}
            space.start(input, parse_object(config, "The config") if config.strip() else {}, given or None)
            st.rerun()
        except LoopscopeError as error:
            text.error(str(error))


def _shown(value: Any) -> str:
    return to_json(value) if value else ""


def _input_widget(target: Target, field: Field, current: Any, key: str) -> Any:
    value = current.get(field.name, field.default) if isinstance(current, dict) else field.default
    if field.name != messages_key(target.graph):
        return _widget(field, value, f"{key}-input")
    last = value[-1] if isinstance(value, list) and value else {}
    said = last.get("content") if isinstance(last, dict) else None
    label = f"{text.plain_text(field.name)} (one human message)"
    return st.text_area(label, said if isinstance(said, str) else "", 68, key=f"{key}-message")


def _context_widgets(space: Workspace, target: Target, key: str) -> dict[str, Any]:
    fields = context_fields(target.graph)
    if fields:
        st.markdown("**Context**")
    known = space.context if isinstance(space.context, dict) else {}
    return {f.name: _widget(f, known.get(f.name, f.default), f"{key}-context") for f in fields}


def _widget(field: Field, value: Any, prefix: str) -> Any:
    """An empty widget gives None, and its key is left out, so that the graph's own default applies."""
    label, key = text.plain_text(field.name + " *" * field.required), f"{prefix}-{field.name}"
    help = text.plain_text(field.description) or None
    if field.kind in ("choice", "flag"):
        options = list(field.choices or (True, False))
        return st.selectbox(
            label, options, options.index(value) if value in options else None, key=key, help=help
        )
    if field.kind in ("integer", "number"):
        kind = int if field.kind == "integer" else float
        number = kind(value) if isinstance(value, int | float) else None
        return st.number_input(
            label, value=number, step=kind(1), key=key, help=help, format=None if kind is int else "%g"
        )
    if field.kind == "text":
        secret = is_secret_name(field.name)
        shown = value if isinstance(value, str) else ""
        if "\n" in shown:
            return st.text_area(label, shown, key=key, help=help) or None
        return (
            st.text_input(label, shown, key=key, help=help, type="password" if secret else "default") or None
        )
    shown = "" if value is None else to_json(value)
    return (
        st.text_input(label, shown, key=key, help=help, placeholder=f"JSON: {field.type_name}"[:60]) or None
    )


def _values(fields: list[Field], typed: dict[str, Any], conversation: str | None) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for field in fields:
        value = typed[field.name]
        if field.name == conversation:
            values[field.name] = [{"role": "user", "content": value}] if value else []
        elif value is None and field.required:
            raise LoopscopeError(f"{field.name} is required. Fill it in.")
        elif value is not None and (value != field.default or field.required):
            values[field.name] = json_or_text(value, field.name) if field.kind == "json" else value
    return values
