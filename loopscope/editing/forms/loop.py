"""The options of an agent node: those of the loop builder, under the same titles."""

from collections.abc import Sequence
from functools import partial
from typing import get_args

from loopscope.designs.designs import changed_options, for_scenario, lacks_its_scenarios_options
from loopscope.designs.scenarios import SCENARIOS
from loopscope.designs.schema_fields import FIELD_TYPES, fields_of, schema_of
from loopscope.designs.spec import KEY_TYPES, SAMPLE_TOOLS, STORE_TOOLS, Engine, LoopSpec, real_models
from loopscope.designs.support import default_of, supported, why_not, why_unused
from loopscope.editing.draft import unused_name
from loopscope.editing.forms.common import default_cell, model_choice, reaching, type_cell
from loopscope.editing.forms.items import Fields, Item, group
from loopscope.records.shape import GraphShape

_HOOKS = {
    "pre_model_hook": {"trim": "Trim the model's input", "summarize": "Summarise the history"},
    "post_model_hook": {"policy": "Deny by policy", "approval": "Pause for approval"},
}


def loop_items(node: Fields, loop: LoopSpec, compiled: GraphShape | None) -> list[Item]:
    """`compiled` knows the names of the user's own tools, and of the loop's nodes."""
    form = Fields(node["loop"], (*node.path, "loop"), partial(why_not, supported(loop)))
    samples = [name for name in (*loop.tools, *STORE_TOOLS * loop.store) if ":" not in name]
    tools = list(compiled.all_tools) if compiled else samples
    return [
        form.segments("engine", "Engine", get_args(Engine)),
        form.segments("version", "Version", ("v1", "v2")),
        _hook_toggle(form, "pre_model_hook", "Pre-model hook", "trim"),
        _hook_toggle(
            form, "post_model_hook", "Post-model hook", "approval" if loop.approve_tools else "policy"
        ),
        form.toggle("structured_output", "Structured output"),
        form.chips("return_direct", "return_direct", tools),
        group("Model", *_model(form, loop), summary=loop.model),
        group("Hooks", *_hooks(form, loop, tools)),
        group("Tools", *_tools(form, tools), summary=", ".join(tools)),
        group("Schema", *_schema(form, loop)),
        group("The loop's own state", *_state(form)),
        group("Limits", *_limits(form, compiled.nodes if compiled else ())),
    ]


def _hook_toggle(form: Fields, option: str, label: str, stock: str) -> Item:
    item = form.bind("toggle", option, label, bool(form[option]), lambda on: stock if on else None)
    item.id += ".on"
    return item


def _model(form: Fields, loop: LoopSpec) -> list[Item | None]:
    def use_options() -> None:
        form.owner.clear()
        form.owner.update(changed_options(for_scenario(loop)))

    def forget_a_lost_choice() -> None:
        if isinstance(form["context_models"], dict) and form["context_model"] not in form["context_models"]:
            form.owner["context_model"] = None

    scenario = SCENARIOS[loop.scenario]
    script = [rule.model_dump(exclude_defaults=True) for rule in loop.script or ()] or scenario.script
    about = "The question picks a rule, and each round its next reply. Empty it to get the scenario's back."
    by_context = form.json(
        "context_models", "Models by context", blank={}, hint='{"fast": "openai:gpt-5-mini"}'
    )
    is_scripted = loop.script is not None or not why_unused(loop, "script")
    kinds = {"text": "Text", "template": "Template", "function": "Function"}
    titles = {key: one.title for key, one in SCENARIOS.items()}
    return [
        *model_choice(form),
        *reaching(form, bool(real_models(loop))),
        form.lines("prompt", "System prompt"),
        form.segments("prompt_kind", "The prompt is", kinds),
        form.select("scenario", "Scenario", titles, about=f"Its script answers: {scenario.question}"),
        form.button("scenario.use", "Use this scenario's options", use_options)
        if lacks_its_scenarios_options(loop)
        else None,
        form.json("script", "Script", shown=script, about=about) if is_scripted else None,
        form.line("name", "Agent name", about="Stamped on each reply."),
        by_context.and_then(forget_a_lost_choice),
        form.select(
            "context_model", "context.model", {None: "Not set", **{k: k for k in loop.context_models}}
        )
        if loop.context_models
        else None,
    ]


def _hooks(form: Fields, loop: LoopSpec, tools: Sequence[str]) -> list[Item]:
    def hook(option: str, label: str) -> Item:
        return form.line(option, label, _HOOKS[option], hint=f"{', '.join(_HOOKS[option])} or file.py:name")

    def rule(row: Fields, number: int) -> list[Item]:
        return [
            row.line("tool", f"Tool of rule {number}", tools, blank="*"),
            row.line("argument", f"Argument of rule {number}", blank=""),
            row.line("value", f"Value of rule {number}", blank="*"),
        ]

    items = [hook("pre_model_hook", "Before the model")]
    if not why_unused(loop, "keep_messages") or loop.keep_messages != default_of("keep_messages"):
        items.append(form.number("keep_messages", "Messages to keep", blank=default_of("keep_messages")))
    items.append(hook("post_model_hook", "After the model"))
    if loop.deny or not why_unused(loop, "deny"):
        about = (
            why_not(supported(loop), "deny") or "Deny a tool, or calls whose argument matches. * is anything."
        )
        columns = dict.fromkeys(("tool", "argument", "value"), "1fr")
        table = form.table("deny", "rule", columns, rule, lambda: {"tool": next(iter(tools), "*")})
        items += [form.note("deny.about", about), *table]
    if loop.approve_tools or not why_unused(loop, "approve_tools"):
        items.append(form.chips("approve_tools", "Tools that need approval", tools, about="None means all."))
    return items


def _tools(form: Fields, tools: Sequence[str]) -> list[Item]:
    return [
        form.chips("tools", "Tools", SAMPLE_TOOLS, hint="Your own: file.py:name"),
        form.segments(
            "tool_errors", "When a tool raises", {None: "Default", "message": "Message", "raise": "Raise"}
        ),
        form.chips("own_nodes", "Tools with a node of their own", tools),
        form.toggle("store", "Store", "Adds a store, with remember and recall tools."),
        form.code("tool_node", "Your own ToolNode", blank=None, hint="file.py:name"),
        form.json("builtin_tools", "Provider's built-in tools", blank=[], hint='[{"type": "web_search"}]'),
    ]


def _schema(form: Fields, loop: LoopSpec) -> list[Item | None]:
    unused = why_unused(loop, "response_schema")
    whole = form.json("response_schema", "JSON Schema", blank=default_of("response_schema"))
    return [form.note("schema.about", unused) if unused else None, *_schema_table(form), whole]


def _schema_table(form: Fields) -> list[Item]:
    """Its rows are made of the schema, so each change of them is written back."""
    rows = fields_of(form["response_schema"])
    if rows is None:
        return []

    def cells(row: Fields, number: int) -> list[Item]:
        return [
            row.line("name", f"Name of field {number}", blank=row["name"]),
            row.select("type", f"Type of field {number}", list(FIELD_TYPES)),
            row.toggle("required", f"Field {number} is required"),
            row.line("description", f"Description of field {number}", blank=""),
        ]

    def write_back() -> None:
        form.owner["response_schema"] = schema_of(rows, form["response_schema"])

    columns = {"name": "3fr", "type": "3fr", "req.": "30px", "description": "4fr"}
    name = unused_name("field", (row["name"] for row in rows))
    table = Fields({"fields": rows}, (*form.path, "schema"))
    items = table.table("fields", "field", columns, cells, lambda: {"name": name})
    for item in (inner for outer in items for inner in outer.walk()):
        item.and_then(write_back)
    return items


def _state(form: Fields) -> list[Item]:
    def keys(option: str, noun: str) -> list[Item]:
        def cells(row: Fields, number: int) -> list[Item]:
            return [
                row.line("name", f"Name of {noun} {number}", blank=row["name"]),
                type_cell(row, f"Type of {noun} {number}", list(KEY_TYPES)),
                default_cell(row, f"Value of {noun} {number}"),
            ]

        name = unused_name("extra", (key["name"] for key in form[option]))
        return form.table(
            option, noun, {"name": "3fr", "type": "2fr", "value": "3fr"}, cells, lambda: {"name": name}
        )

    return [
        form.segments("state_type", "State type", {"typeddict": "TypedDict", "pydantic": "Pydantic"}),
        *keys("state_keys", "loop key"),
        *keys("context_keys", "context key"),
    ]


def _limits(form: Fields, nodes: Sequence[str]) -> list[Item]:
    return [
        form.number("max_tool_rounds", "Tool rounds"),
        form.number("model_call_limit", "Model calls in a turn"),
        form.number("tool_call_limit", "Tool calls in a turn"),
        form.number("recursion_limit", "Recursion limit"),
        form.chips("interrupt_before", "interrupt_before", nodes, hint="" if nodes else "A node of the loop"),
        form.chips("interrupt_after", "interrupt_after", nodes, hint="" if nodes else "A node of the loop"),
    ]
