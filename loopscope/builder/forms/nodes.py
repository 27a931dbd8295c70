"""The form of each type of node."""

from functools import partial

from loopscope.builder import nodes
from loopscope.builder.draft import Draft
from loopscope.builder.forms.common import TEMPLATE, model_group, prompts, written_key
from loopscope.builder.forms.items import Fields, Item, Option, group
from loopscope.builder.forms.loop import loop_items
from loopscope.builder.keys import MESSAGES, declare, guess_type, key_names
from loopscope.designs.graph.spec import AgentNode
from loopscope.designs.spec import SAMPLE_TOOLS
from loopscope.model.shape import GraphShape

NODE_TYPES = (
    Option("agent", "Agent", "A loop of a model and its tools"),
    Option("model", "Model", "One call, with a prompt over the state"),
    Option("tools", "Tools", "Runs the tool calls of the last reply"),
    Option("question", "Question", "Pauses until a person answers"),
    Option("set", "Set", "Sets keys from expressions"),
    Option("function", "Function", "Your own function or graph"),
)


def node_items(draft: Draft, index: int, compiled: GraphShape | None) -> list[Item]:
    form, node = Fields(draft.nodes[index], ("nodes", index)), draft.design.nodes[index]
    name = form.code("name", "Name", apply=lambda typed: nodes.rename(draft, node.name, str(typed).strip()))
    if isinstance(node, AgentNode):
        inner = next(iter(compiled.children(node.name)), None) if compiled else None
        own = [
            *loop_items(form.inside("loop"), node.loop, inner, draft.aside.setdefault(node.name, {})),
            _task(draft, form),
        ]
    else:
        own = _ITEMS[node.type](draft, form)
    running = group(
        "Running",
        form.toggle("defer", "Deferred", "It waits until no other node has work."),
        form.number("retries", "Retries", blank=0, about="Further attempts, if it raises."),
        summary=", ".join(traits_of(node.defer, node.retries)),
    )
    return [name, *own, running]


def traits_of(defer: bool, retries: int) -> list[str]:
    return [*["deferred"] * defer, *[f"retries {retries}"] * bool(retries)]


def missing_items(draft: Draft, name: str) -> list[Item]:
    form = Fields({}, ("missing",))
    adding = [
        form.button(kind.value, kind.label, partial(nodes.add_at, draft, kind.value, name))
        for kind in NODE_TYPES
    ]
    about = "There is no node here. Lead its edges elsewhere, delete it with them, or add one in its place:"
    return [form.note("about", about), form.holding("bar", *adding)]


def _task(draft: Draft, form: Fields) -> Item:
    about = f"With a task, it has a conversation of its own. {TEMPLATE}"
    return group(
        "Task and answer",
        form.lines("task", "Task", blank="", hint="It goes on with the conversation", about=about),
        written_key(draft, form, "Its answer goes to", hint=MESSAGES),
        summary=f"to {form['key'] or MESSAGES}",
    )


def _model(draft: Draft, form: Fields) -> list[Item]:
    def cells(row: Fields, number: int) -> list[Item]:
        return [
            written_key(draft, row, f"Key of field {number}"),
            row.line("description", f"Description of field {number}", blank=""),
        ]

    outputs = {"message": "A message", "key": "A key", "fields": "Fields"}
    items = [*prompts(form), form.segments("output", "It writes", outputs)]
    if form["output"] == "key":
        items.append(written_key(draft, form, "Key", about="A new name is added to the state."))
    if form["output"] == "fields":
        items += form.table("fields", "field", {"key": "2fr", "what the model is told": "3fr"}, cells, dict)
    return [*items, model_group(form)]


def _tools(draft: Draft, form: Fields) -> list[Item]:
    about = "A model node is offered these if one of its edges leads here, as on messages[-1].tool_calls."
    return [
        form.chips("tools", "Tools", SAMPLE_TOOLS, hint="Your own: file.py:name", about=about),
        form.segments("tool_errors", "When a tool raises", {"message": "Message", "raise": "Raise"}),
    ]


def _question(draft: Draft, form: Fields) -> list[Item]:
    return [
        form.lines("prompt", "Question", blank="", about=TEMPLATE),
        form.chips("choices", "Choices", (), hint="Add a choice", about="Without any, the answer is typed."),
        written_key(
            draft, form, "The answer goes to", hint=MESSAGES, about="A new name is added to the state."
        ),
    ]


def _set(draft: Draft, form: Fields) -> list[Item]:
    reduced = {MESSAGES, *(key.name for key in draft.design.state if key.reducer != "replace")}
    may_overwrite = any(row["key"] in reduced or row["overwrite"] for row in form["values"])

    def cells(row: Fields, number: int) -> list[Item]:
        key = written_key(draft, row, f"Key of value {number}")
        value = row.expression("value", f"Expression of value {number}", hint="count + 1")
        typed = [item.and_then(partial(guess_type, draft, row.owner)) for item in (key, value)]
        return typed + [row.toggle("overwrite", f"Value {number} resets its key")] * may_overwrite

    about = "Each expression reads the state, as a breakpoint's condition does."
    about += " With reset, the value replaces the key's, past its reducer." * may_overwrite
    columns = {"key": "2fr", "expression": "3fr"} | ({"reset": "30px"} if may_overwrite else {})
    return [form.note("about", about), *form.table("values", "value", columns, cells, dict)]


def _function(draft: Draft, form: Fields) -> list[Item]:
    about = "A function of the state, or a graph. Its file is imported as soon as the design is complete."
    writes = form.chips("writes", "It writes", [MESSAGES, *key_names(draft)], hint="A new key")
    writes.about = "LangGraph drops what it returns under a key that the state lacks."
    return [
        form.code("function", "Function or graph", hint="file.py:name", about=about),
        writes.and_then(lambda: declare(draft, *form["writes"])),
    ]


_ITEMS = {"model": _model, "tools": _tools, "question": _question, "set": _set, "function": _function}
