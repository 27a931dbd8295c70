"""One module for each engine. Each writes the body of `build_graph`."""

from loopscope.designs import snippets
from loopscope.designs.engines import agent, explicit, prebuilt
from loopscope.designs.spec import LoopSpec, is_reference
from loopscope.model.errors import LoopscopeError

_ENGINES = {"prebuilt": prebuilt.write, "explicit": explicit.write, "create_agent": agent.write}


def new_draft(spec: LoopSpec, other_tools: bool) -> snippets.Draft:
    """With `other_tools`, the caller of `build_graph` will pass tools."""
    if spec.tool_node and other_tools:
        raise LoopscopeError(
            "tool_node brings its own tools, so others would have no effect. Add them to it."
        )
    return snippets.Draft(spec, other_tools or bool(spec.tool_node) or any(map(is_reference, spec.tools)))


def write_loop(draft: snippets.Draft) -> None:
    snippets.write_models(draft)
    snippets.write_tools(draft)
    _ENGINES[draft.spec.engine](draft)
