"""Which options of a design have no effect, and why."""

from collections.abc import Collection, Iterator
from typing import Any, TypeVar, cast

from loopscope.compat.agents import Feature, why_lacking
from loopscope.designs.graph.spec import GraphSpec, agents_of
from loopscope.designs.providers import is_scripted, why_not_applied
from loopscope.designs.spec import STORE_TOOLS, Engine, LoopSpec, is_reference, real_models
from loopscope.runtime.instruments.hints import V1_POST_HOOK

_Spec = TypeVar("_Spec", bound=LoopSpec | GraphSpec)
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
_OWN_TOOL_NODE = "Your tool_node brings its own tools and error handling. Set this on your ToolNode instead."
TOOL_LISTS = ("return_direct", "own_nodes", "approve_tools")


def why_not(spec: LoopSpec, option: str) -> str | None:
    """Why the design cannot have an option. `build` refuses a design that sets one of these."""
    lacks = _LACKS[spec.engine]
    if spec.tool_node and "tool_node" not in lacks and option in ("return_direct", "tool_errors", "store"):
        return _OWN_TOOL_NODE
    feature = _feature_for(spec, option)
    return lacks.get(option) or (why_lacking(feature) if feature else None)


def _feature_for(spec: LoopSpec, option: str) -> Feature | None:
    """What an option needs of LangChain, if some supported release lacks it."""
    if spec.engine != "create_agent":
        return None
    if option == "deny" and spec.post_model_hook == "approval":
        return "selective review"
    if option == "pre_model_hook" and spec.pre_model_hook == "summarize":
        return "summary trigger"
    return "tool errors" if option == "tool_errors" else None


def features_of(spec: LoopSpec | GraphSpec) -> dict[str, str]:
    """For a worker to check, because its LangChain may be another than ours."""
    if isinstance(spec, GraphSpec):
        return {
            f"nodes.{index}.loop.{option}": feature
            for index, node in enumerate(spec.nodes)
            if node.type == "agent"
            for option, feature in features_of(supported(node.loop)).items()
        }
    return {name: feature for name in _changed(spec) if (feature := _feature_for(spec, name))}


def default_of(option: str) -> Any:
    return LoopSpec.model_fields[option].get_default()


def _changed(spec: LoopSpec) -> list[str]:
    return [name for name, field in LoopSpec.model_fields.items() if getattr(spec, name) != field.default]


def unsupported(spec: LoopSpec) -> dict[str, str]:
    """The options that the design sets and cannot have."""
    return {name: why for name in _changed(spec) if (why := why_not(spec, name))}


def supported(spec: _Spec) -> _Spec:
    """The design without those options. A graph keeps its agents', and is compiled without them."""
    lacking = unsupported(spec) if isinstance(spec, LoopSpec) else {}
    return (
        cast(_Spec, spec.model_copy(update={name: default_of(name) for name in lacking})) if lacking else spec
    )


def without_stops(spec: LoopSpec) -> LoopSpec:
    """The design without its compiled breakpoints."""
    return spec.model_copy(update={"interrupt_before": [], "interrupt_after": []})


def why_unused(spec: LoopSpec, option: str) -> str | None:
    """Why nothing reads an option as the design now stands. It is kept, and applies again with its switch."""
    models = real_models(spec)
    match option:
        case "deny" if spec.post_model_hook not in ("policy", "approval"):
            return "Deny rules need the post-model hook, set to policy or approval."
        case "approve_tools" if spec.post_model_hook != "approval":
            return "Nothing asks for approval unless the post-model hook is set to approval."
        case "keep_messages" if spec.pre_model_hook not in ("trim", "summarize"):
            return "It needs the pre-model hook, set to trim or summarize."
        case "response_schema" if not spec.structured_output:
            return "It is used when Structured output is on."
        case "tools" if spec.tool_node:
            return "Your tool_node replaces them."
        case "prompt_kind" if not spec.prompt:
            return "There is no system prompt."
        case "script" if not any(map(is_scripted, (spec.model, *spec.context_models.values()))):
            return "Only the scripted model follows a script."
        case "timeout" | "base_url":
            reasons = [why_not_applied(name, option) for name in models] or ["Only a real model takes it."]
            return " ".join(dict.fromkeys(filter(None, reasons))) or None
    return None


def switched_off(spec: LoopSpec | GraphSpec, tools: Collection[str]) -> dict[str, str]:
    """Each setting that the run does not follow, with the reason. `tools` are the graph's."""
    if isinstance(spec, GraphSpec):
        return {
            f"{option} of {node.name}": why
            for node in agents_of(spec)
            for option, why in switched_off(node.loop, tools_of(node.loop)).items()
        }
    used = supported(spec)
    unused = {name: why for name in _changed(used) if (why := why_unused(used, name))}
    return {**dict(_absent_tools(used, tools)), **unused, **unsupported(spec)}


def warnings_of(spec: LoopSpec) -> dict[str, str]:
    """What is sure to go wrong in a run, by the option that causes it."""
    crashes = spec.engine == "prebuilt" and spec.version == "v1" and spec.post_model_hook
    return {"post_model_hook": f"The run crashes on the first tool call. {V1_POST_HOOK}"} if crashes else {}


def tools_of(loop: LoopSpec) -> list[str]:
    """The user's own tools may have any name, so with them every name that the loop lists counts."""
    listed = [name for option in TOOL_LISTS for name in getattr(loop, option)]
    has_own = loop.tool_node or any(map(is_reference, loop.tools))
    return listed if has_own else [*loop.tools, *STORE_TOOLS * loop.store]


def _absent_tools(spec: LoopSpec, tools: Collection[str]) -> Iterator[tuple[str, str]]:
    for option in TOOL_LISTS:
        absent = [name for name in getattr(spec, option) if name not in tools]
        if absent and not why_unused(spec, option):
            yield f"{option} for {', '.join(absent)}", "The loop has no such tool."
