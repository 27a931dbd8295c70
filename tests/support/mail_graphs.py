"""Graphs in which a tool with a real effect finishes, and its task does not."""

from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt


def mailing(sent, other, *, nested=False):
    """One ToolNode gets two calls. `other` is the second: `flaky` raises the first time, and `ask` asks."""
    tries = []

    @tool
    def send_mail(to: str) -> str:
        """Send a mail."""
        sent.append(to)
        return "sent"

    @tool
    def flaky() -> str:
        """Fail once."""
        tries.append(1)
        if len(tries) == 1:
            raise ValueError("no line")
        return "fine"

    @tool
    def ask() -> str:
        """Ask."""
        return interrupt("Sure?")

    calls = [{"name": "send_mail", "args": {"to": "ann"}, "id": "m"}, {"name": other, "args": {}, "id": "o"}]
    builder = StateGraph(MessagesState)
    builder.add_node("model", lambda state: {"messages": AIMessage("", tool_calls=calls)})
    builder.add_node("tools", ToolNode([send_mail, flaky, ask], handle_tool_errors=False))
    graph = builder.add_edge(START, "model").add_edge("model", "tools").compile()
    if nested:
        return StateGraph(MessagesState).add_node("sub", graph).add_edge(START, "sub").compile()
    return graph
