"""The sections under "More options". Each function draws one."""

from typing import Any

import streamlit as st

from loopscope.designs.designs import design_json, parse_design, to_design
from loopscope.designs.scenarios import PRESETS, SCENARIOS
from loopscope.designs.schema_fields import FIELD_TYPES, fields_of, schema_of
from loopscope.designs.spec import KEY_TYPES, SAMPLE_TOOLS, real_models
from loopscope.designs.support import default_of, why_unused
from loopscope.files.reading import decode, parse_json
from loopscope.ui import state, text
from loopscope.ui.builder.controls import Controls
from loopscope.ui.download import download_button
from loopscope.ui.long_designs import fits_a_link
from loopscope.ui.workspace import Workspace
from loopscope.values.plain import to_json

_column = st.column_config


def tool_names(space: Workspace) -> list[str]:
    return list(space.target.graph.shape.all_tools) if space.target else list(SAMPLE_TOOLS)


def _open_choice(form: Controls, label: str, option: str, titles: dict[str, str], about: str) -> None:
    """A list that also takes a typed value."""
    current = getattr(form.design, option)
    options = list(dict.fromkeys(filter(None, [*titles, current])))
    form.bind(
        st.selectbox,
        label,
        option,
        lambda chosen: chosen and chosen.strip(),
        about,
        options=options,
        index=options.index(current) if current else None,
        format_func=lambda value: titles.get(value, value),
        accept_new_options=True,
        disabled=None if current else "Switch the hook on above.",
        shows=current,
    )


def model(form: Controls) -> None:
    design = form.design
    titles = {"scripted": "Scripted", "human": "I am the model"}
    about = "Or type a model's name, such as gpt-5 or ollama:qwen3. Keys come from the environment or .env."
    _open_choice(form, "Model", "model", titles, about)
    if real_models(design) or design.base_url or design.timeout != default_of("timeout"):
        form.line("Base URL", "base_url", "For a local server.", placeholder="http://localhost:11434/v1")
        form.number("Timeout in seconds", "timeout", least=0)
    if design.script is not None or not why_unused(design, "script"):
        own = [rule.model_dump(exclude_defaults=True) for rule in design.script or ()]
        about = (
            "The question picks a rule, and each round its next reply. Empty it to get the scenario's back."
        )
        form.json("Script", "script", about, own or SCENARIOS[design.scenario].script, 340)
    form.bind(st.text_area, "System prompt", "prompt", lambda typed: typed or None, value=design.prompt or "")
    kinds = {"text": "Text", "template": "Template", "function": "Function"}
    about = "A template fills {name} from the context. For a function, write file.py:name as the prompt."
    form.choice("The prompt is", "prompt_kind", kinds, about)
    form.line("Agent name", "name", "Stamped on each reply.")
    form.json(
        "Models by context", "context_models", 'Such as {"fast": "openai:gpt-5-mini"}. Chosen at each step.'
    )
    if design.context_models:
        by_title = {"Not set: the model above": None, **{name: name for name in design.context_models}}
        index = list(by_title.values()).index(design.context_model)
        form.bind(
            st.selectbox,
            "context.model",
            "context_model",
            by_title.get,
            options=list(by_title),
            index=index,
            shows=hash(tuple(by_title)),
        )


def hooks(form: Controls) -> None:
    design = form.design
    titles = {"trim": "Trim the model's input", "summarize": "Summarise the history"}
    _open_choice(form, "Before the model", "pre_model_hook", titles, "Or type file.py:name.")
    if design.pre_model_hook in titles or design.keep_messages != default_of("keep_messages"):
        form.number("Messages to keep", "keep_messages", "A call and its result are never separated.")
    titles = {"policy": "Deny by policy", "approval": "Pause for approval"}
    _open_choice(form, "After the model", "post_model_hook", titles, "Or type file.py:name.")
    if design.deny or not why_unused(design, "deny"):
        first = " Denied calls are not asked about." * (design.post_model_hook == "approval")
        st.caption(f"Deny a tool, or only calls whose argument matches. `*` matches anything.{first}")
        columns = {name: _column.TextColumn(name) for name in ("tool", "argument", "value")}
        form.table("deny", [dict(rule) for rule in design.deny], columns, list)
    if design.approve_tools or design.post_model_hook == "approval":
        form.names(
            "Tools that need approval", "approve_tools", tool_names(form.space), placeholder="Every tool"
        )


def tools(form: Controls) -> None:
    form.names("Tools", "tools", SAMPLE_TOOLS, "Type file.py:name for your own.", accept_new_options=True)
    titles = {None: "Default", "message": "Message", "raise": "Raise"}
    form.choice(
        "When a tool raises", "tool_errors", titles, "By default only the explicit engine returns a message."
    )
    form.names("Tools with a node of their own", "own_nodes", tool_names(form.space), placeholder="None")
    form.toggle("Store", "store", "Adds a store, with remember and recall tools.")
    form.line("Your own ToolNode", "tool_node", "Replaces the tools above.", placeholder="file.py:name")
    form.json("Provider's built-in tools", "builtin_tools", 'Such as [{"type": "web_search"}].')


def answer(form: Controls) -> None:
    schema = form.design.response_schema
    fields = fields_of(schema)
    modes = ["JSON Schema"] if fields is None else ["Fields", "JSON Schema"]
    mode = st.segmented_control(
        "Edit as", modes, default=modes[0], required=True, label_visibility="collapsed"
    )
    if mode == "Fields" and fields is not None:
        columns = {
            "name": _column.TextColumn("name"),
            "type": _column.SelectboxColumn("type", options=list(FIELD_TYPES), default="text"),
            "required": _column.CheckboxColumn("required", default=True),
            "description": _column.TextColumn("description"),
        }
        form.table("response_schema", fields, columns, lambda rows: schema_of(rows, schema))
    else:
        form.json("JSON Schema", "response_schema", height=260)
    if not form.design.structured_output:
        st.caption("Used when Structured output is on.")


def state_and_context(form: Controls) -> None:
    form.choice("State type", "state_type", {"typeddict": "TypedDict", "pydantic": "Pydantic"})
    columns = {
        "name": _column.TextColumn("name"),
        "type": _column.SelectboxColumn("type", options=list(KEY_TYPES), default="str"),
        "default": _column.TextColumn("value"),
    }
    for option, title in (("state_keys", "Extra state keys"), ("context_keys", "Context keys")):
        st.caption(title)
        rows = [
            {**dict(key), "default": key.initial if key.type == "str" else to_json(key.initial)}
            for key in getattr(form.design, option)
        ]
        form.table(option, rows, columns, lambda typed: list(map(_key, typed)))


def _key(row: dict[str, Any]) -> dict[str, Any]:
    if "default" in row and row.get("type", "str") != "str":
        return {**row, "default": parse_json(row["default"], f"The value of {row['name']}")}
    return row


def limits(form: Controls) -> None:
    form.number("Tool rounds", "max_tool_rounds", "Counted in the state as tool_rounds.", least=0)
    form.number("Model calls in a turn", "model_call_limit")
    form.number("Tool calls in a turn", "tool_call_limit")
    form.number(
        "Recursion limit", "recursion_limit", "Left empty, LangGraph's default of about 10,000 applies."
    )
    nodes = form.space.target.graph.shape.nodes if form.space.target else ()
    form.names("interrupt_before", "interrupt_before", nodes, placeholder="No node")
    form.names("interrupt_after", "interrupt_after", nodes, "Compiled into the graph.", placeholder="No node")


def files(form: Controls) -> None:
    space = form.space
    for title, options in PRESETS.items():
        st.button(title, on_click=space.replace, args=(to_design(options),), width="stretch")
    design_files(space)


def design_files(space: Workspace) -> None:
    design, lacking = space.shared_design()
    if fits_a_link(design):
        st.caption("The page's address is a link to this design.")
    else:
        st.caption(
            "This design is too long for a link. The address opens it only here: download it to share it."
        )
    if lacking:
        text.caption(f"The link and the file have the scenario's question. {lacking}")
    download_button("Download design", "design.json", design_json(design).encode, width="stretch")
    key = f"design-upload-{space.forms}"

    def opened() -> None:
        if file := state.value(key):
            space.attempt(lambda: space.receive(parse_design(decode(file.getvalue(), file.name), file.name)))

    state.watched(st.file_uploader, "Open a design", "json", key=key, changed=opened)
