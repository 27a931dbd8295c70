"""A graph design of any size, with the mix of nodes and edges that people draw."""

from typing import Any


def design_of(nodes: int) -> dict[str, Any]:
    """In stages of five nodes, of which one is an agent. Each has a router and a review loop."""
    stages = range(nodes // 5)
    design: dict[str, Any] = {
        "kind": "graph",
        "state": [{"name": "draft"}, {"name": "rounds", "type": "int"}],
        "nodes": [],
        "edges": [{"from": "__start__", "to": "plan_0"}],
    }
    for stage in stages:
        plan, agent, quick, write, review = (
            f"{name}_{stage}" for name in ("plan", "agent", "quick", "write", "review")
        )
        after = f"plan_{stage + 1}" if stage + 1 in stages else "__end__"
        design["nodes"] += [
            {"name": plan, "type": "model", "prompt": "Plan the answer.", "output": "key", "key": "draft"},
            {"name": agent, "type": "agent"},
            {"name": quick, "type": "model"},
            {"name": write, "type": "model", "prompt": "Improve: {draft}", "output": "key", "key": "draft"},
            {"name": review, "type": "set", "values": [{"key": "rounds", "value": "rounds + 1"}]},
        ]
        design["edges"] += [
            {"from": plan, "cases": [{"when": "'tool' in draft", "to": agent}], "else": quick},
            {"from": agent, "to": write},
            {"from": quick, "to": write},
            {"from": write, "to": review},
            {"from": review, "cases": [{"when": "rounds < 2", "to": write}], "else": after},
        ]
    return design
