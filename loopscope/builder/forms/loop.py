"""The options of a loop. The loop builder shows them, and so does an agent node of the graph builder."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from loopscope.builder.draft import Json, unused_name
from loopscope.builder.forms.common import TEMPLATE, default_cell, model_choice, reaching, type_cell
from loopscope.builder.forms.items import Fields, Item, group
from loopscope.designs.designs import changed_options, for_scenario, lacks_its_scenarios_options
from loopscope.designs.scenarios import SCENARIOS
from loopscope.designs.schema_fields import FIELD_TYPES, fields_of, rename_field, schema_of
from loopscope.designs.spec import KEY_TYPES, SAMPLE_TOOLS, STORE_TOOLS, LoopSpec, real_models
from loopscope.designs.support import default_of, supported, switched_off, tools_of, why_not, why_unused
from loopscope.model.shape import GraphShape

_ENGINES = {
    "prebuilt": "LangGraph's create_react_agent: deprecated, and widely deployed.",
    "explicit": "A plain StateGraph that answers every tool call.",
    "create_agent": "LangChain's successor, with hooks as middleware.",
}
_VERSIONS = {
    "v1": "One task runs all the tool calls of a reply.",
    "v2": "Each tool call is a task of its own. It draws like v1.",
}
_HOOKS = {
    "pre_model_hook": {"trim": "Trim the input", "summarize": "Summarise the history"},
    "post_model_hook": {"policy": "Deny by policy", "approval": "Pause for approval"},
}


def loop_items(owner: Fields, loop: LoopSpec, compiled: GraphShape | None, aside: Json) -> list[Item]:
    """`owner` has the loop's JSON. `compiled` knows the names of the user's own tools, and of the loop's
    nodes. `aside` has what each hook was before it was switched off."""
    form = Fields(owner.owner, owner.path, partial(why_not, used := supported(loop)))
    samples = [name for name in (*loop.tools, *STORE_TOOLS * loop.store) if ":" not in name]
    tools = list(compiled.all_tools) if compiled else samples
    hook = partial(_hook_toggle, form, aside)
    stock = "approval" if loop.approve_tools else "policy"
    off = switched_off(loop, tools if compiled else tools_of(loop))
    items = [
        form.segments("engine", "Engine", list(_ENGINES), about=_ENGINES[loop.engine]),
        form.segments("version", "Version", list(_VERSIONS), about=_VERSIONS[used.version]),
        hook("pre_model_hook", "Pre-model hook", "trim", "Adds a node before each model call"),
        hook("post_model_hook", "Post-model hook", stock, "Adds a node between the reply and its tools"),
        form.toggle("structured_output", "Structured output", "Makes the final answer data in a schema."),
        form.chips(
            "return_direct", "return_direct", tools, about="The result of a chosen tool ends the run."
        ),
        *_scenario(form, loop),
        form.notice("off", "Set, but off:", [f"{name}: {why}" for name, why in off.items()]) if off else None,
        group("Model", *_model(form, loop), summary=loop.model),
        group("Hooks", *_hooks(form, loop, tools, aside)),
        group("Tools", *_tools(form, tools), summary=", ".join(tools)),
        group("Schema", *_schema(form, loop)),
        group("State and context", *_state(form)),
        group("Limits", *_limits(form, compiled.nodes if compiled else ())),
    ]
    return list(filter(None, items))


def _hook_toggle(form: Fields, aside: Json, option: str, label: str, stock: str, about: str) -> Item:
    hook = form[option]
    about += f": {hook}." if hook else f". It was {aside[option]}." if option in aside else "."

    def switched(on: Any) -> Any:
        return (hook or aside.pop(option, stock)) if on else None

    item = form.bind("toggle", option, label, bool(hook), switched, about=about)
    return _setting_aside(item, form, option, aside)


def _setting_aside(item: Item, form: Fields, option: str, aside: Json) -> Item:
    """A hook that this control switches off comes back with its toggle."""
    was = form[option]
    return item.and_then(lambda: aside.update({option: was} if was and not form[option] else {}))


def _scenario(form: Fields, loop: LoopSpec) -> list[Item | None]:
    def use_options() -> None:
        form.owner.clear()
        form.owner.update(changed_options(for_scenario(loop)))

    scenario, titles = SCENARIOS[loop.scenario], {key: one.title for key, one in SCENARIOS.items()}
    chosen = form.select("scenario", "Scenario", titles, about=scenario.about)
    hint = f"Sets {', '.join(scenario.options)}, and switches off what other scenarios use."
    return [
        chosen.and_then(lambda: form.owner.update(question=None)),
        form.button("scenario.use", "Use this scenario's options", use_options, hint=hint)
        if lacks_its_scenarios_options(loop)
        else None,
    ]


def _model(form: Fields, loop: LoopSpec) -> list[Item | None]:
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
    of_prompt = TEMPLATE if form.path else ""  # only a node has a graph's state around it
    of_kinds = "A template fills {name} from the context. For a function, first type file.py:name above."
    return [
        *model_choice(form),
        *reaching(form, bool(real_models(loop))),
        form.lines("prompt", "System prompt", about=of_prompt),
        form.segments("prompt_kind", "The prompt is", kinds, about=of_kinds),
        form.json("script", "Script", shown=script, about=about) if is_scripted else None,
        form.line("name", "Agent name", about="Stamped on each reply."),
        by_context.and_then(forget_a_lost_choice),
        form.select(
            "context_model", "context.model", {None: "Not set", **{k: k for k in loop.context_models}}
        )
        if loop.context_models
        else None,
    ]


def _hooks(form: Fields, loop: LoopSpec, tools: Sequence[str], aside: Json) -> list[Item]:
    def hook(option: str, label: str, own_label: str) -> list[Item]:
        own = form.own(option, own_label, _HOOKS[option], blank=None, hint="file.py:name")
        own.id += ".own"
        return [form.stock(option, label, _HOOKS[option]), _setting_aside(own, form, option, aside)]

    def rule(row: Fields, number: int) -> list[Item]:
        return [
            row.line("tool", f"Tool of rule {number}", tools, blank="*"),
            row.line("argument", f"Argument of rule {number}", blank=""),
            row.line("value", f"Value of rule {number}", blank="*"),
        ]

    items = hook("pre_model_hook", "Before the model", "Or your own pre-model hook")
    if not why_unused(loop, "keep_messages") or loop.keep_messages != default_of("keep_messages"):
        about = "A call and its result are never separated."
        items.append(
            form.number("keep_messages", "Messages to keep", blank=default_of("keep_messages"), about=about)
        )
    items += hook("post_model_hook", "After the model", "Or your own post-model hook")
    if loop.deny or not why_unused(loop, "deny"):
        about = "Deny a tool, or only calls whose argument matches. * matches anything."
        about += " Denied calls are not asked about." * (loop.post_model_hook == "approval")
        columns = dict.fromkeys(("tool", "argument", "value"), "1fr")
        table = form.table("deny", "rule", columns, rule, lambda: {"tool": next(iter(tools), "*")})
        items += [form.note("deny", why_not(supported(loop), "deny") or about), *table]
    if loop.approve_tools or not why_unused(loop, "approve_tools"):
        items.append(form.chips("approve_tools", "Tools that need approval", tools, about="None means all."))
    return items


def _tools(form: Fields, tools: Sequence[str]) -> list[Item]:
    on_errors = {None: "Default", "message": "Message", "raise": "Raise"}
    by_default = "By default only the explicit engine returns a message."
    return [
        form.chips("tools", "Tools", SAMPLE_TOOLS, hint="Your own: file.py:name"),
        form.segments("tool_errors", "When a tool raises", on_errors, about=by_default),
        form.chips("own_nodes", "Tools with a node of their own", tools),
        form.toggle("store", "Store", "Adds a store, with remember and recall tools."),
        form.code(
            "tool_node",
            "Your own ToolNode",
            blank=None,
            hint="file.py:name",
            about="Replaces the tools above.",
        ),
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
        def rename(typed: Any) -> None:
            rename_field(row.owner, str(typed).strip() or row["name"])

        return [
            row.line("name", f"Name of field {number}", apply=rename),
            row.select("type", f"Type of field {number}", list(FIELD_TYPES)),
            row.toggle("required", f"Field {number} is required"),
            row.line(
                "description",
                f"Description of field {number}",
                blank="",
                kind="remark",
                hint="What the model is told of it",
            ),
        ]

    def write_back() -> None:
        form.owner["response_schema"] = schema_of(rows, form["response_schema"])

    columns = {"name": "4fr", "type": "3fr", "required": "50px"}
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
        *keys("state_keys", "state key"),
        *keys("context_keys", "context key"),
    ]


def _limits(form: Fields, nodes: Sequence[str]) -> list[Item]:
    return [
        form.number("max_tool_rounds", "Tool rounds", about="Counted in the state as tool_rounds."),
        form.number("model_call_limit", "Model calls in a turn"),
        form.number("tool_call_limit", "Tool calls in a turn"),
        form.number("recursion_limit", "Recursion limit", hint="LangGraph's, about 10,000"),
        form.chips("interrupt_before", "interrupt_before", nodes, hint="" if nodes else "A node of the loop"),
        form.chips("interrupt_after", "interrupt_after", nodes, hint="" if nodes else "A node of the loop"),
    ]
