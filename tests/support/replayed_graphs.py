"""A graph for replays in a worker. Its model never says the same twice, so it must be served."""

import itertools

from langchain_core.tools import tool
from langgraph.types import interrupt
from support.fake_model import FakeModel, ask, scripted
from support.small_graphs import agent


def delegating_agent():
    numbers = itertools.count()
    model = FakeModel(respond=lambda messages: f"reply {next(numbers)}")

    @tool
    def delegate(task: str) -> str:
        """Hands a task on."""
        streamed = "".join(chunk.text for chunk in model.stream(task))
        return agent("v2", model, []).invoke(ask(streamed))["messages"][-1].text

    @tool
    def pay() -> str:
        """Asks first."""
        return f"{interrupt('Pay?')} {next(numbers)}"

    return agent("v2", scripted([("delegate", {"task": "a"}), ("pay", {})], "{}"), [delegate, pay])
