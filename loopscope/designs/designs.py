"""Reads and writes designs, as files and as links."""

import json
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from loopscope.designs.graph.spec import GraphSpec
from loopscope.designs.scenarios import SCENARIOS
from loopscope.designs.spec import LoopSpec, check_no_secret, is_reference
from loopscope.files.reading import parse_json, parse_object
from loopscope.records.errors import LoopscopeError

FORMAT_VERSION = 1
Design = LoopSpec | GraphSpec
_Spec = TypeVar("_Spec", LoopSpec, GraphSpec)


def to_design(options: Mapping[str, Any], what: str = "The design") -> Design:
    """One with no `kind` is a loop."""
    return to_graph(options, what) if options.get("kind", "loop") != "loop" else to_loop(options, what)


def to_loop(options: Mapping[str, Any], what: str = "The design") -> LoopSpec:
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
    place = ".".join(map(str, error["loc"]))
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
    fields = GraphSpec.model_fields if "kind" in parameters else LoopSpec.model_fields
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


def references(spec: LoopSpec) -> dict[str, str]:
    """Each `file.py:name` that the design uses, with the option that names it."""
    options = [
        "tool_node",
        "pre_model_hook",
        "post_model_hook",
        *["prompt"] * (spec.prompt_kind == "function"),
    ]
    named = [(name, "tools") for name in spec.tools if not spec.tool_node]
    named += [(getattr(spec, option), option) for option in options]
    return {name: option for name, option in named if is_reference(name)}


def risks(spec: LoopSpec) -> list[str]:
    """What a design from someone else must not do until the user agrees."""
    imports = [f"import and run {reference}" for reference in references(spec)]
    return imports + ([f"send your prompts and key to {spec.base_url}"] if spec.base_url else [])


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


def default_input(spec: LoopSpec, question: str | None = None) -> dict[str, Any]:
    scenario, question = SCENARIOS[spec.scenario], spec.question if question is None else question
    said = [*scenario.earlier, ("human", scenario.question)] if question is None else [("human", question)]
    roles = {"human": "user", "ai": "assistant"}
    messages = [{"role": roles[role], "content": text} for role, text in said]
    return {"messages": messages, **{key.name: key.initial for key in spec.state_keys}}


def with_question_of(spec: LoopSpec, input: Any) -> LoopSpec:
    """The design that starts with this input. If one question cannot stand for it, an error says why."""
    blank = spec.model_copy(update={"question": None})
    match input.get("messages"):
        case messages if messages == default_input(blank)["messages"]:
            return blank
        case [{"role": "user" | "human", "content": str(question)}] | [str(question)] if question:
            asking = to_design({**dict(spec), "question": question}, "Your question")
            check_no_secret(asking, "question")
            return asking
    raise LoopscopeError("A design holds one question as text, and this run's input is more than that.")
