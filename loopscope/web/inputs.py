"""The form that starts a run of the user's own graph, made from its input and context schemas."""

from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from loopscope.files.reader import parse_object
from loopscope.model.errors import LoopscopeError
from loopscope.model.fields import Field
from loopscope.targets.inputs import checked_input, parse_input
from loopscope.values.edits import with_edits
from loopscope.values.plain import fields_of
from loopscope.web import state, text
from loopscope.web.component import component
from loopscope.web.fields import field_widgets, json_text
from loopscope.web.workspace import Workspace

ReadSettings = Callable[[], tuple[dict[str, Any], Any]]
_FOLD = "input-fold"


def input_form(space: Workspace) -> None:
    """It folds when a run begins. The chat box then takes the next turn."""

    def fold(is_folded: bool) -> None:
        space.input_is_folded = is_folded

    state.remember(_FOLD, not space.input_is_folded)
    folding = st.expander("Input and settings", key=_FOLD, on_change=lambda: fold(not state.value(_FOLD)))
    with folding:
        _form(space)
    if space.session and not (space.has_begun or space.input_is_folded):
        watcher = component("sidebar/begun")
        watcher(key="begun", data={"workspace": space.id}, on_begun_change=lambda: fold(space.has_begun))


def _form(space: Workspace) -> None:
    """Without a target there is still a form, because a factory may have failed for want of a setting."""
    schemas, key = space.target.schemas if space.target else None, f"input-{space.forms}"
    session = space.session if space.session and space.session.run else None
    fields, current = schemas.input if schemas else (), session.first_input() if session else None
    modes = ["Form", "JSON"] if fields else ["JSON"]
    mode = st.segmented_control(
        "Input", modes, default=modes[0], required=True, key=key, label_visibility="collapsed"
    )
    as_form = mode == "Form"
    with st.form(f"{key}-form", border=False, enter_to_submit=False):
        if schemas and as_form:
            given = current if isinstance(current, dict) else {}
            read_fields = field_widgets(fields, given, f"{key}-input", schemas.messages_key)
        else:
            shown = "" if current is None else json_text(current)
            whole = st.text_area("Input (JSON)", shown, 180, key=f"{key}-json")
        # It stays in view however long the form is.
        with (actions := st.container(key="start")), st.container(horizontal=True):
            started = st.form_submit_button("Start a run", type="primary", width="stretch")
            applied = bool(session) and st.form_submit_button(
                "Use in this run",
                width="stretch",
                help="Keep the open run, and give its next steps the context and config below.",
            )
        of_context = schemas.context if schemas and as_form else None
        read_settings = settings_widgets(of_context, space.config, space.context, key)
    if not (started or applied):
        return
    try:
        config, context = read_settings()
        if applied:
            space.use_settings(config, context)
        elif schemas and as_form:
            space.start(lambda target: checked_input(target.schemas, read_fields()), config, context)
        else:
            blank = schemas is None and not whole.strip()
            space.start(
                lambda target: None if blank else with_edits(current, parse_input(target, whole)),
                config,
                context,
            )
        st.rerun()
    except LoopscopeError as error:
        with actions:
            text.error(str(error))


def settings_widgets(
    fields: Sequence[Field] | None, config: dict[str, Any], context: Any, key: str
) -> ReadSettings:
    """The context and the config. With None for `fields`, the context is typed as JSON."""
    read_context: Callable[[], Any]
    if fields is None:
        read_context = _object_widget("Context", context or {}, key)
    else:
        if fields:
            st.markdown("**Context**")
        # A graph with the older config_schema has its context's fields in the config.
        names, configurable = {field.name for field in fields}, config.get("configurable", {})
        known = {**configurable, **(fields_of(context) or {})}
        config = {**config, "configurable": {k: v for k, v in configurable.items() if k not in names}}
        read_context = field_widgets(fields, known, f"{key}-context") if fields else lambda: context
    example = '{"recursion_limit": 25, "configurable": {}}'
    read_config = _object_widget(
        "Config", {name: value for name, value in config.items() if value}, key, example
    )
    return lambda: (read_config(), read_context() or None)


def _object_widget(what: str, first: Any, key: str, example: str | None = None) -> Callable[[], Any]:
    shown = json_text(first) if first else ""
    typed = st.text_area(f"{what} (JSON)", shown, "content", key=f"{key}-{what}", placeholder=example)
    return lambda: with_edits(first, parse_object(typed, f"The {what.lower()}")) if typed.strip() else {}
