"""The laid-out diagram that the page marks up, and what it says about each node."""

import hashlib
from dataclasses import asdict
from functools import lru_cache
from typing import Any

from loopscope.analysis.checks.routes import unreachable_nodes
from loopscope.analysis.finding import finding_data
from loopscope.designs.designs import Design
from loopscope.designs.graph.spec import GraphSpec, agents_of
from loopscope.designs.spec import LoopSpec
from loopscope.designs.support import why_unused
from loopscope.diagram.dot import to_dot
from loopscope.diagram.pictures import render
from loopscope.diagram.topology import Topology, path_of, shape_at
from loopscope.model.errors import LoopscopeError
from loopscope.model.shape import GraphShape
from loopscope.sessions.protocol import Drawing

_MODEL_OPTIONS = ("model", "base_url", "context_models", "prompt", "builtin_tools", "name")
_TOOL_OPTIONS = ("version", "return_direct", "tool_errors", "tool_node", "own_nodes", "store")
_BEFORE = ("pre_model_hook", "keep_messages")
_AFTER = ("post_model_hook", "deny", "approve_tools")
# By node name, or by the name of its middleware.
_OPTIONS = {
    "agent": _MODEL_OPTIONS,
    "model": _MODEL_OPTIONS,
    "pre_model_hook": _BEFORE,
    "PreModelHook": _BEFORE,
    "SummarizationMiddleware": _BEFORE,
    "post_model_hook": _AFTER,
    "PostModelHook": _AFTER,
    "HumanInTheLoopMiddleware": _AFTER,
    "generate_structured_response": ("response_schema",),
    "round_limit": ("max_tool_rounds",),
    "ModelCallLimitMiddleware": ("model_call_limit",),
    "ToolCallLimitMiddleware": ("tool_call_limit",),
}
# The library's own functions for these have no docstring.
_SUMMARIES = {
    "call_model": "Sends the messages and the tool schemas to the model, and stores its reply.",
    "model_node": "Sends the messages and the tool schemas to the model, through the middleware.",
    "generate_structured_response": "Calls the model once more, to turn the conversation into data.",
}


@lru_cache(64)
def drawing_of(drawn: Topology) -> Drawing:
    """Laid out once for each topology. The page marks a step by setting attributes."""
    try:
        svg, problem = render(to_dot(drawn), "svg").decode(), None
    except LoopscopeError as error:
        svg, problem = "<svg", str(error)
    return {
        "key": hashlib.sha256(repr(drawn).encode()).hexdigest()[:16],
        "svg": svg[svg.index("<svg") :],
        "problem": problem,
        "nodes": [
            {**vars(node), "id": node.id, "terminal": node.is_terminal, "path": path_of(node.scope)}
            for node in drawn.nodes
        ],
        "edges": [vars(edge) for edge in drawn.edges],
    }


def _loop_at(design: Design | None, scope: str) -> LoopSpec | None:
    if isinstance(design, GraphSpec):
        return next((agent.loop for agent in agents_of(design) if path_of(scope) == (agent.name,)), None)
    return None if scope else design


def with_notes(drawing: Drawing, shape: GraphShape | None) -> Drawing:
    """The findings that are known before any run."""
    return {**drawing, "notes": [finding_data(note) for note in unreachable_nodes(shape)] if shape else []}


def node_details(root: GraphShape | None, design: Design | None, scope: str, name: str) -> dict[str, Any]:
    shape = shape_at(root, scope)
    if shape is None or name not in shape.nodes:
        return {"summary": "This node was seen in the run, and its code is not loaded.", "sources": []}
    node = shape.parts[name]
    tools, own = node.tools, node.source
    if tools:
        summary = f"Runs the tool calls that the model made: {', '.join(tools)}."
    elif node.is_a_graph:
        summary = "A subgraph. Use Into to step through it."
    else:
        summary = (own.summary or _SUMMARIES.get(own.name, "")) if own else ""
    sources = [
        ("node", own),
        *(("tool", tool.source) for tool in tools.values()),
        *(("router", router.source) for router in node.routers),
    ]
    names: tuple[str, ...] = _TOOL_OPTIONS if tools else _OPTIONS.get(name.split(".")[0], ())
    loop = _loop_at(design, scope)
    names = tuple(option for option in names if loop and not why_unused(loop, option))
    options = loop.model_dump(mode="json", include=set(names)) if loop else {}
    return {
        "summary": summary,
        "options": {option: value for option, value in options.items() if value},
        "sources": [{"kind": kind, **asdict(source)} for kind, source in sources if source],
    }
