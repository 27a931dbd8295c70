"""The graph that is measured: each step adds one message of about 200 characters."""

from typing import Any

from langchain_core.messages import AIMessage
from langgraph.graph import END, START, MessagesState, StateGraph

TEXT = "A sentence of ordinary length, with some **Markdown** in it. " * 3


def talk(state: MessagesState) -> dict[str, Any]:
    return {"messages": [AIMessage(f"{len(state['messages'])}. {TEXT}")]}


def talker(messages: int) -> StateGraph[MessagesState]:
    builder = StateGraph(MessagesState).add_node(talk).add_edge(START, "talk")
    return builder.add_conditional_edges(
        "talk", lambda state: "talk" if len(state["messages"]) < messages else END, ["talk", END]
    )


def conversation(messages: int) -> Any:
    roles = ("user", "assistant")
    return {"messages": [{"role": roles[n % 2], "content": f"{n}. {TEXT}"} for n in range(messages)]}


graph = talker(1_000_000).compile()
