"""Which engine lacks which option, and why."""

from typing import Any

from loopscope.loops.spec import Engine, LoopSpec

_FIXED_SHAPE = "{} has a fixed shape. The explicit engine has this option."
_MIDDLEWARE = "This is LangChain middleware, which only create_agent takes."
_LACKS: dict[Engine, dict[str, str]] = {
    "prebuilt": {
        "own_nodes": _FIXED_SHAPE.format("create_react_agent"),
        "max_tool_rounds": _FIXED_SHAPE.format("create_react_agent"),
        "model_call_limit": _MIDDLEWARE,
        "tool_call_limit": _MIDDLEWARE,
    },
    "explicit": {"model_call_limit": _MIDDLEWARE, "tool_call_limit": _MIDDLEWARE},
    "create_agent": {
        "version": "create_agent always runs one task for each call, as v2 does.",
        "own_nodes": _FIXED_SHAPE.format("create_agent"),
        "max_tool_rounds": "create_agent counts calls, not rounds. Use its limits on model and tool calls.",
        "state_type": "create_agent takes only TypedDict state.",
        "tool_node": "create_agent builds its own ToolNode. List the tools instead.",
    },
}


def why_not(engine: Engine, option: str) -> str | None:
    return _LACKS[engine].get(option)


def default_of(option: str) -> Any:
    return LoopSpec.model_fields[option].get_default()


def unsupported(spec: LoopSpec) -> dict[str, str]:
    """The options that the design sets and its engine lacks."""
    return {name: why for name, why in _LACKS[spec.engine].items() if getattr(spec, name) != default_of(name)}


def supported(spec: LoopSpec) -> LoopSpec:
    """The design without those options."""
    return spec.model_copy(update={name: default_of(name) for name in unsupported(spec)})
