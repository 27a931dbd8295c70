"""Agents built with deepagents and langgraph-supervisor, on scripted models."""

from deepagents import create_deep_agent
from langgraph_supervisor import create_supervisor
from support.fake_model import SIX_SEVENS, multiply, scripted
from support.small_graphs import agent


def deep_agent():
    maths = {"name": "maths", "description": "Multiplies", "system_prompt": "Multiply.", "tools": [multiply]}
    model = scripted(
        [("write_file", {"file_path": "/plan.txt", "content": "delegate"})],
        [("task", {"description": "Work out 6 x 7", "subagent_type": "maths"})],
        "Told: {}",
    )
    return create_deep_agent(model, subagents=[{**maths, "model": scripted([SIX_SEVENS], "It is {}")}])


def supervisor():
    maths = agent("v2", scripted("", [SIX_SEVENS], "It is {}"), name="maths")
    poet = agent("v2", scripted("Roses"), [], name="poet")
    return create_supervisor([maths, poet], model=scripted([("transfer_to_maths", {})], "Done")).compile()
