"""A design as Python source. The app runs this source, and export hands it to the user."""

from collections.abc import Sequence

from loopscope.designs import snippets
from loopscope.designs.designs import Design, default_input, has_store, loops_of, model_names
from loopscope.designs.engines import new_draft, write_loop
from loopscope.designs.graph.problems import check_buildable
from loopscope.designs.graph.source import graph_source
from loopscope.designs.graph.spec import GraphSpec
from loopscope.designs.linker import with_parts_copied
from loopscope.designs.literals import literal
from loopscope.designs.support import unsupported
from loopscope.model.errors import OptionError

_SUMMARY = "{}. The compiled graph is `graph`. Run this file to try it."
_HELPERS_HEADING = "# ---- Helpers. The graph itself follows them, and `build_graph` puts it together."
_GRAPH_HEADING = "# ---- The graph\n\n"
_PAUSES = """

This {} pauses for a person, and goes on only with a checkpointer. `run_to_the_end` shows how to answer.
"""
_READ_ENV = 'load_dotenv(Path(__file__).with_name(".env"))\n'


def wiring_source(spec: Design, *, other_tools: bool = False, without: Sequence[str] = ()) -> str:
    """Defines `build_graph`, and leaves its imports to `linking`. `without` names constants to leave out."""
    if isinstance(spec, GraphSpec):
        check_buildable(spec)
        return graph_source(spec, other_tools=other_tools, without_scripts="SCRIPT" in without)
    for option, reason in unsupported(spec).items():
        raise OptionError(option, f"The {spec.engine} engine does not take {option}. {reason}")
    draft = new_draft(spec, other_tools)
    draft.definitions += snippets.context_definitions(
        spec.context_keys, bool(spec.context_models), spec.context_model, snippets.reads_context(spec)
    )
    write_loop(draft)
    draft.constants = {name: line for name, line in draft.constants.items() if name not in without}
    return draft.source()


def _pauses(spec: Design) -> bool:
    has_question = isinstance(spec, GraphSpec) and any(node.type == "question" for node in spec.nodes)
    has_approval = any(loop.post_model_hook == "approval" for loop in loops_of(spec))
    return has_question or has_approval or "human" in model_names(spec)


def module_source(spec: Design, *, for_server: bool = False, reads_env: bool = False) -> str:
    """A LangGraph server supplies the store and the checkpointer itself, and refuses a graph that has one.

    With `reads_env`, the module takes its keys from the `.env` beside it.
    """
    store = ["store=InMemoryStore()"] * has_store(spec)
    is_a_graph = isinstance(spec, GraphSpec)
    summary = _SUMMARY.format("A LangGraph workflow" if is_a_graph else "A tool-calling agent loop")
    summary += _PAUSES.format("graph" if is_a_graph else "loop") * _pauses(spec)
    source = f"""{_GRAPH_HEADING * is_a_graph}{wiring_source(spec)}

{_READ_ENV * reads_env}graph = build_graph({"" if for_server else "".join(store)})

if __name__ == "__main__":
    first = {literal(default_input(spec), 4, 8)}
    agent = build_graph({", ".join([*store, "checkpointer=InMemorySaver()"])})
    print_state(asyncio.run(run_to_the_end(agent, first)))
"""
    return f'"""{summary}"""\n\n{with_parts_copied(source, _HELPERS_HEADING * is_a_graph)}'
