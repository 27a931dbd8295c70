"""Graph designs to start from. Each runs with the scripted model."""

from typing import Any

from loopscope.designs.graph.spec import GraphSpec
from loopscope.designs.spec import LoopSpec

GRAPH_PRESETS: dict[str, dict[str, Any]] = {}


def extended(loop: LoopSpec) -> GraphSpec:
    """A graph whose only node is the loop."""
    nodes = [{"name": "agent", "type": "agent", "loop": loop.model_copy(update={"question": None})}]
    edges = [{"from": "__start__", "to": "agent"}, {"from": "agent", "to": "__end__"}]
    return GraphSpec.model_validate({"question": loop.question, "nodes": nodes, "edges": edges})
