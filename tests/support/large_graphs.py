"""Graphs that are large in one way each."""

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import START, MessagesState, StateGraph


def many_nodes():
    builder = StateGraph(MessagesState)
    for number in range(200):
        builder.add_node(f"stage_{number}", lambda state: {})
    for number in range(199):
        ends = [f"stage_{number + 1}", f"stage_{min(number + 7, 199)}"]
        if number % 5:
            builder.add_edge(f"stage_{number}", f"stage_{number + 1}")
        else:
            builder.add_conditional_edges(f"stage_{number}", lambda state, to=ends[1]: to, ends)
    return builder.add_edge(START, "stage_0")


class WithAFile(MessagesState):
    file: str


def huge_result():
    call = AIMessage("", tool_calls=[{"name": "read", "args": {}, "id": "a"}])
    result = ToolMessage("a line of a long file\n" * 50_000 + "the last line", tool_call_id="a")
    return (
        StateGraph(WithAFile)
        .add_node("read", lambda _: {"messages": [call, result], "file": result.content})
        .add_edge(START, "read")
    )
