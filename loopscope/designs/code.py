"""A design as Python source. The app runs this source, and export hands it to the user."""

from collections.abc import Sequence

from loopscope.designs import writing
from loopscope.designs.designs import default_input
from loopscope.designs.engines import agent, explicit, prebuilt
from loopscope.designs.linking import with_parts_copied
from loopscope.designs.literals import literal
from loopscope.designs.spec import LoopSpec, is_reference
from loopscope.designs.support import unsupported
from loopscope.records.errors import LoopscopeError, OptionError

_ENGINES = {"prebuilt": prebuilt.write, "explicit": explicit.write, "create_agent": agent.write}
_SUMMARY = "A tool-calling agent loop. The compiled graph is `graph`. Run this file to try it."
_PAUSES = """

This loop pauses for a person, and goes on only with a checkpointer. `run_to_the_end` shows how to answer.
"""


def wiring_source(spec: LoopSpec, *, other_tools: bool = False, without: Sequence[str] = ()) -> str:
    """Defines `build_graph`, and leaves its imports to `linking`. `without` names constants to leave out."""
    for option, reason in unsupported(spec).items():
        raise OptionError(option, f"The {spec.engine} engine does not take {option}. {reason}")
    if spec.tool_node and other_tools:
        raise LoopscopeError(
            "tool_node brings its own tools, so others would have no effect. Add them to it."
        )
    draft = writing.Draft(spec, other_tools or bool(spec.tool_node) or any(map(is_reference, spec.tools)))
    writing.write_context(draft)
    writing.write_models(draft)
    writing.write_tools(draft)
    _ENGINES[spec.engine](draft)
    draft.constants = {name: line for name, line in draft.constants.items() if name not in without}
    return draft.source()


def module_source(spec: LoopSpec, *, for_server: bool = False) -> str:
    """A LangGraph server supplies the store and the checkpointer itself, and refuses a graph that has one."""
    store = ["store=InMemoryStore()"] * spec.store
    asks = spec.post_model_hook == "approval" or "human" in (spec.model, *spec.context_models.values())
    source = f"""{wiring_source(spec)}

graph = build_graph({"" if for_server else "".join(store)})

if __name__ == "__main__":
    first = {literal(default_input(spec), 4, 8)}
    agent = build_graph({", ".join([*store, "checkpointer=InMemorySaver()"])})
    for message in asyncio.run(run_to_the_end(agent, first))["messages"]:
        message.pretty_print()
"""
    return f'"""{_SUMMARY}{_PAUSES * asks}"""\n\n{with_parts_copied(source)}'
