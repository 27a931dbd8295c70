"""The problems in a node's own settings, and in those that edges share with nodes."""

import sys
from collections.abc import Iterator
from typing import NamedTuple

from loopscope.designs.graph.expressions import NUMBERS, Kinds, to_python
from loopscope.designs.graph.outline import (
    MESSAGES,
    Outline,
    Place,
    answer_type,
    keys_of,
    shares_the_state,
    system_prompt_of,
    written_by,
)
from loopscope.designs.graph.spec import (
    AgentNode,
    FunctionNode,
    ModelNode,
    ModelUser,
    Node,
    QuestionNode,
    SetNode,
    StateKey,
    ToolsNode,
    agents_of,
)
from loopscope.designs.graph.templates import filling, unfilled
from loopscope.designs.spec import KEY_TYPES, is_reference
from loopscope.designs.support import warnings_of
from loopscope.model.errors import LoopscopeError
from loopscope.runtime.parts.asking import converted


class Fault(NamedTuple):
    """A problem, before it is tied to its node or edge."""

    text: str
    field: Place = ()
    blocks: bool = True


def node_faults(outline: Outline, node: Node) -> Iterator[Fault]:
    yield from _written_keys(outline, node)
    if node.defer and outline.items_at(node.name):
        text = "LangGraph does not defer the tasks of a fan-out. Defer the node after this one instead."
        yield Fault(text, ("defer",), blocks=False)
    kinds = outline.kinds_at(node.name)
    match node:
        case AgentNode():
            yield from _template(node.task, kinds, "task")
            yield from _agent(outline, node)
        case ModelNode():
            yield from model_faults(node, kinds)
            if not (node.conversation or node.prompt):
                yield Fault("The model would be asked nothing. Write a prompt.", ("prompt",))
            if node.output == "fields" and not node.fields:
                yield Fault("It has no fields to fill in. Add one.", ("fields",))
        case ToolsNode():
            yield from _tools(outline, node)
        case QuestionNode():
            yield from _template(node.prompt, kinds, "prompt")
            yield from _choices(node, outline.keys.get(node.key))
        case SetNode():
            for index, one in enumerate(node.values):
                key = outline.keys.get(one.key)
                takes_anything = key and key.reducer == "append" and not one.overwrite
                place = ("values", index, "value")
                yield from expression_faults(one.value, kinds, place, None if takes_anything else key)
        case FunctionNode():
            yield from reference_faults(node.function, "function")


def _written_keys(outline: Outline, node: Node) -> Iterator[Fault]:
    seen = set()
    for place, key in written_by(node).items():
        if not key:
            yield Fault("Choose the key to write.", place)
        elif key not in outline.keys:
            yield Fault(f"The state has no key {key}. Add it, or choose another.", place)
        elif key in seen:
            yield Fault(f"It writes {key} twice. Remove one.", place)
        elif key == MESSAGES.name and not isinstance(node, SetNode | FunctionNode):
            fix = "Set its output to a message." if isinstance(node, ModelNode) else "Clear the key."
            yield Fault(f"messages is not a key for plain values. {fix}", place)
        seen.add(key)


def _template(template: str, kinds: Kinds, field: str) -> Iterator[Fault]:
    try:
        filling(template, kinds)
    except LoopscopeError as error:
        yield Fault(str(error), (field,))


def expression_faults(text: str, kinds: Kinds, place: Place, key: StateKey | None = None) -> Iterator[Fault]:
    """`key` is one whose type the value must have."""
    try:
        code = to_python(text, kinds)
    except LoopscopeError as error:
        yield Fault(str(error), place)
        return
    yield from (Fault(doubt, place, blocks=False) for doubt in code.doubts)
    fitting = {
        "float": NUMBERS,
        "int": ("int", "bool"),
        "list": ("list", "messages"),
        "dict": ("dict", "state"),
    }
    if (kind := code.kind) and key and kind not in fitting.get(key.type, [key.type]):
        text = f"Its value is of type {kind}, and {key.name} is of type {key.type}. Change one of them."
        yield Fault(text, place, blocks=False)


def reference_faults(reference: str, field: str) -> Iterator[Fault]:
    if not is_reference(reference):
        yield Fault(f"Name your {field} as file.py:name.", (field,))


def model_faults(user: ModelUser, kinds: Kinds) -> Iterator[Fault]:
    yield from _template(user.system, kinds, "system")
    yield from _template(user.prompt, kinds, "prompt")


def _choices(node: QuestionNode, key: StateKey | None) -> Iterator[Fault]:
    kind = answer_type(key) if key else "str"
    for index, choice in enumerate(node.choices):
        try:
            converted(choice, KEY_TYPES[kind])
        except (ValueError, RecursionError):
            yield Fault(f"{choice!r} is not of type {kind}, as {node.key} is. Change it.", ("choices", index))


def _tools(outline: Outline, node: ToolsNode) -> Iterator[Fault]:
    if not node.tools:
        yield Fault("It has no tools. Choose one.", ("tools",))
    before = [outline.nodes.get(name) for name in outline.before(node.name)]
    callers = [one for one in before if isinstance(one, ModelNode) and one.output == "message"]
    if before and not (callers or any(isinstance(one, FunctionNode) for one in before)):
        text = "No model is offered these tools. Connect a model call that writes a message to this node."
        yield Fault(text, blocks=False)


def is_too_large(key: StateKey) -> bool:
    return key.type == "float" and abs(key.initial) > sys.float_info.max


def _agent(outline: Outline, node: AgentNode) -> Iterator[Fault]:
    for own in keys_of(node):
        key = outline.keys[own.name]
        if key.type != own.type:
            text = f"Its {key.name} is of type {own.type}, and the graph's of type {key.type}. Change one."
            yield Fault(text, ("loop", "state_keys"))
        elif key.reducer != "replace" and shares_the_state(node) and node.loop.state_keys:
            text = f"It hands all of {key.name} back, which the reducer would double. Give the agent a task."
            yield Fault(text, ("loop", "state_keys"))
        elif own.default not in (None, key.initial):
            text = f"The graph has one {key.name}, with another default, so this one is not used. Match it."
            yield Fault(text, ("loop", "state_keys"), blocks=False)
        if is_too_large(own):
            yield Fault(
                f"The default of {own.name} is too large for a float. Change it.", ("loop", "state_keys")
            )
    others = {key.name: key for one in reversed(agents_of(outline.spec)) for key in one.loop.context_keys}
    for name in [key.name for key in node.loop.context_keys if key != others[key.name]]:
        text = f"A run has one context, and another agent defines {name} otherwise. Match it, or rename it."
        yield Fault(text, ("loop", "context_keys"))
    answer = outline.keys.get(node.key)
    if answer and node.loop.structured_output and answer.type != "dict" and answer.reducer != "append":
        yield Fault(f"A structured answer is a dict, and {answer.name} is not. Change its type.", ("key",))
    if node.loop.recursion_limit and outline.spec.recursion_limit:
        text = "The graph has a recursion limit, which LangGraph uses in place of this one. Clear one."
        yield Fault(text, ("loop", "recursion_limit"), blocks=False)
    for option, text in warnings_of(node.loop).items():
        yield Fault(text, ("loop", option), blocks=False)
    prompt, context = system_prompt_of(node.loop), outline.context_in_the_prompt(node)
    for path in unfilled(prompt, outline.kinds_at(node.name), context):
        text = f"{{{path}}} is sent as it is, because the state has nothing to fill it with."
        yield Fault(text, ("loop", "prompt"), blocks=False)
    items = outline.items_at(node.name)
    if items and not (node.task or outline.keys_in_the_prompt(node) & set(items)):
        text = f"It is not told its item. Give it a task with {{{items[0]}}} in it."
        yield Fault(text, ("task",), blocks=False)
