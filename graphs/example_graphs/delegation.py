"""An agent that hands part of its work to another agent, inside a tool."""

from typing import Any

from langchain.agents import create_agent
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool

from .toy_model import ToyModel


@tool
def count_words(text: str) -> str:
    """Count the words of a text."""
    return f"{len(text.split())} words."


def make_graph(config: RunnableConfig) -> Any:
    counting = ToyModel(plan=lambda task: [("count_words", {"text": task.rpartition(":")[2].strip(" ?")})])
    counter = create_agent(counting, [count_words], name="counter")

    @tool
    def ask_counter(task: str) -> str:
        """Give a counting task to the specialist."""
        return str(counter.invoke({"messages": [{"role": "user", "content": task}]})["messages"][-1].text)

    leading = ToyModel(plan=lambda question: [("ask_counter", {"task": question})])
    return create_agent(leading, [ask_counter], system_prompt="Delegate all counting.", name="lead")
