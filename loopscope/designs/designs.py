"""Reads and writes designs, as files and as links."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from loopscope.designs.graph.spec import (
    NODE_TYPES,
    FunctionEdge,
    GraphSpec,
    ModelUser,
    StateKey,
    agents_of,
    model_users,
)
from loopscope.designs.providers import is_real
from loopscope.designs.scenarios import SCENARIOS
from loopscope.designs.spec import Key, LoopSpec, is_reference
from loopscope.designs.support import supported
from loopscope.files.reader import parse_json, parse_object
from loopscope.model.errors import LoopscopeError
from loopscope.values.secret_settings import has_secret, holds_a_key

FORMAT_VERSION = 1
Design = LoopSpec | GraphSpec
_OF_GRAPHS = ("nodes", "edges")
_Spec = TypeVar("_Spec", LoopSpec, GraphSpec)


def to_design(options: Mapping[str, Any], what: str = "The design") -> Design:
    """One with no `kind` is a loop."""
    return to_graph(options, what) if options.get("kind", "loop") != "loop" else to_loop(options, what)


def to_loop(options: Mapping[str, Any], what: str = "The design") -> LoopSpec:
    if found := [name for name in _OF_GRAPHS if name in options]:
        raise LoopscopeError(
            f'{what} has {found[0]}, which a loop has not. For a graph, add "kind": "graph".'
        )
    is_said = options.get("kind") == "loop"
    return _validated(LoopSpec, {k: v for k, v in options.items() if not (is_said and k == "kind")}, what)


def to_graph(options: Mapping[str, Any], what: str = "The design") -> GraphSpec:
    return _validated(GraphSpec, options, what)


def _validated(kind: type[_Spec], options: Mapping[str, Any], what: str) -> _Spec:
    version = options.get("format", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise LoopscopeError(f"{what} has format {version}, from a newer Loopscope. Upgrade Loopscope.")
    try:
        return kind.model_validate(options)
    except ValidationError as error:
        problems = "; ".join(map(_problem, error.errors()[:5]))
        raise LoopscopeError(f"{what} is not valid. {problems}.") from None


def _problem(error: Any) -> str:
    text = "there is no such field" if error["type"] == "extra_forbidden" else error["msg"]
    path = list(error["loc"])
    if path[:1] in (["nodes"], ["edges"]):
        del path[2:3]  # Pydantic's name for the type of the node or edge, which is no field
    if error["type"] in ("union_tag_invalid", "union_tag_not_found"):
        text = f"needs a type, which is one of {', '.join(NODE_TYPES)}"
    place = ".".join(map(str, path))
    return (f"{place}: " if place else "") + text.removeprefix("Value error, ")


def parse_design(text: str, what: str) -> Design:
    return to_design(parse_object(text, what), what)


def changed_options(spec: Design) -> dict[str, Any]:
    kind = {"kind": spec.kind} if isinstance(spec, GraphSpec) else {}
    return {**kind, **spec.model_dump(mode="json", exclude_defaults=True)}


def design_json(spec: Design) -> str:
    if isinstance(spec, GraphSpec):
        return (
            json.dumps({"format": spec.format, **changed_options(spec)}, indent=2, ensure_ascii=False) + "\n"
        )
    # Without a question, the file also opens in a release that lacks the field.
    return spec.model_dump_json(indent=2, exclude=None if spec.question else {"question"}) + "\n"


def to_link(spec: Design) -> dict[str, str]:
    """Query parameters: text options as they are, the others as JSON."""
    options = changed_options(spec)
    link = {
        name: v if isinstance(v, str) else json.dumps(v, separators=(",", ":")) for name, v in options.items()
    }
    return {"format": str(FORMAT_VERSION), **link} if link else {}


def from_link(parameters: Mapping[str, str]) -> Design:
    is_a_loop = parameters.get("kind", "loop") == "loop"
    fields = {*LoopSpec.model_fields, *_OF_GRAPHS} if is_a_loop else {*GraphSpec.model_fields}
    options = {
        name: text if name in _TEXT_OPTIONS else parse_json(text, f"The link's {name}")
        for name, text in parameters.items()
        if name in fields
    }
    return to_design(options, "The link")


_TEXT_OPTIONS = {
    *("engine", "version", "name", "model", "base_url", "context_model", "scenario", "prompt", "prompt_kind"),
    *("tool_node", "tool_errors", "pre_model_hook", "post_model_hook", "state_type", "question"),
    "kind",
}


def loops_of(spec: Design) -> list[LoopSpec]:
    return [node.loop for node in agents_of(spec)] if isinstance(spec, GraphSpec) else [spec]


def has_store(spec: Design) -> bool:
    return any(supported(loop).store for loop in loops_of(spec))


def _model_callers(spec: Design) -> list[LoopSpec | ModelUser]:
    return [*loops_of(spec), *(model_users(spec) if isinstance(spec, GraphSpec) else ())]


def model_names(spec: Design) -> list[str]:
    choices = [name for loop in loops_of(spec) for name in loop.context_models.values()]
    return list(dict.fromkeys([*(one.model for one in _model_callers(spec)), *choices]))


def real_models(spec: Design) -> list[str]:
    return list(filter(is_real, model_names(spec)))


def references(spec: Design) -> dict[str, str]:
    """Each `file.py:name` that the design uses, with the option that names it.

    In a graph, that is a path such as `nodes.2.loop.tools`.
    """
    return {name: option for name, option in named_code(spec) if is_reference(name)}


def named_code(spec: Design) -> Iterator[tuple[str, str]]:
    """As `references`, with repeats and with what is not the user's own."""
    if isinstance(spec, LoopSpec):
        yield from ((name, "tools") for name in spec.tools if not spec.tool_node)
        prompt = ["prompt"] * (spec.prompt_kind == "function")
        for option in ("tool_node", "pre_model_hook", "post_model_hook", *prompt):
            yield getattr(spec, option) or "", option
        return
    for index, node in enumerate(spec.nodes):
        if node.type == "agent":
            yield from ((name, f"nodes.{index}.loop.{at}") for name, at in named_code(supported(node.loop)))
        elif node.type == "tools":
            yield from ((name, f"nodes.{index}.tools") for name in node.tools)
        elif node.type == "function":
            yield node.function, f"nodes.{index}.function"
    for index, edge in enumerate(spec.edges):
        if isinstance(edge, FunctionEdge):
            yield edge.router, f"edges.{index}.router"


def risks(spec: Design) -> list[str]:
    """What a design from someone else must not do until the user agrees."""
    # With what an agent's engine leaves out, because changing the engine would bring that back.
    named = [*references(spec), *(name for loop in loops_of(spec) for name in references(loop))]
    urls = dict.fromkeys(one.base_url for one in _model_callers(spec) if one.base_url)
    imports = [f"import and run {reference}" for reference in dict.fromkeys(named)]
    return imports + [f"send your prompts and key to {url}" for url in urls]


def is_same(one: Design, other: Design) -> bool:
    """To `==`, the defaults 1, 1.0 and true are one value."""
    if one is other:
        return True
    return one == other and json.dumps(changed_options(one)) == json.dumps(changed_options(other))


def check_typed(before: Design, after: Design) -> None:
    """For what is typed now. It knows more forms of secret than the test that stored designs must pass."""
    if (found := _secrets_in(after)) and not found <= _secrets_in(before):
        raise LoopscopeError("That holds a key or password, and designs are shared; remove it.")


def _secrets_in(spec: Design) -> set[str]:
    keys: list[Key | StateKey] = [*spec.state] if isinstance(spec, GraphSpec) else []
    keys += [key for loop in loops_of(spec) for key in (*loop.state_keys, *loop.context_keys)]
    named = [*({key.name: key.default} for key in keys), *(loop.builtin_tools for loop in loops_of(spec))]
    found = {json.dumps(one) for one in named if has_secret("", one)}
    options = json.dumps(changed_options(spec), indent=0)  # a line for each value
    if holds_a_key(options):
        found |= {line.rstrip(",") for line in options.splitlines() if holds_a_key(line)}
    return found


def for_scenario(spec: LoopSpec) -> LoopSpec:
    """With its scenario's options, and without those left over from other scenarios."""
    options = changed_options(spec)
    for other in SCENARIOS.values():
        theirs = changed_options(to_loop(other.options))
        options = {k: v for k, v in options.items() if k == "engine" or theirs.get(k) != v}
    if "context_models" not in options:
        options.pop("context_model", None)
    return to_loop({**options, **SCENARIOS[spec.scenario].options})


def lacks_its_scenarios_options(spec: LoopSpec) -> bool:
    options = SCENARIOS[spec.scenario].options
    wanted = to_loop({"scenario": spec.scenario, **options}) if options else spec
    return any(getattr(wanted, name) != getattr(spec, name) for name in options)


def default_input(spec: Design, question: str | None = None) -> dict[str, Any]:
    if isinstance(spec, GraphSpec):  # its keys have their defaults in the graph itself
        first = next(iter(loops_of(spec)), LoopSpec())
        return {"messages": default_input(first, spec.question if question is None else question)["messages"]}
    scenario, question = SCENARIOS[spec.scenario], spec.question if question is None else question
    said = [*scenario.earlier, ("human", scenario.question)] if question is None else [("human", question)]
    roles = {"human": "user", "ai": "assistant"}
    messages = [{"role": roles[role], "content": text} for role, text in said]
    return {"messages": messages, **{key.name: key.initial for key in spec.state_keys}}


def with_question_of(spec: Design, input: Any) -> Design:
    """The design that starts with this input. If one question cannot stand for it, an error says why."""
    blank = spec.model_copy(update={"question": None})
    match input.get("messages"):
        case messages if messages == default_input(blank)["messages"]:
            return blank
        case [{"role": "user" | "human", "content": str(question)}] | [str(question)] if question:
            asking = to_design({**changed_options(spec), "question": question}, "Your question")
            if holds_a_key(json.dumps(question)):
                raise LoopscopeError("Your question holds a key or password, and designs are shared.")
            return asking
    raise LoopscopeError("A design holds one question as text, and this run's input is more than that.")
