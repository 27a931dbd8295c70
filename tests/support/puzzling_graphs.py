"""Graphs that do something other than their code seems to say. Workers import this too."""

from typing import Any

from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from langgraph.types import RetryPolicy
from support.fake_model import scripted
from support.small_graphs import agent, wired
from typing_extensions import TypedDict


class Order(TypedDict):
    total: int


class Shop(Order, total=False):
    member: bool
    password: str


def price(state: Order) -> dict[str, int]:
    return {"total": state["total"] + 5}


def unannotated(state):
    return "discount" if state.get("member") else "pay"


def annotated(state: Shop) -> str:
    return "discount" if state.get("member") else "pay"


def insisting(state):
    return "discount" if state["member"] else "pay"


def checkout(router: str = "unannotated") -> Any:
    builder = (
        StateGraph(Shop).add_node(price).add_node("discount", lambda _: {}).add_node("pay", lambda _: {})
    )
    builder.add_conditional_edges("price", globals()[router], ["discount", "pay"])
    return builder.add_edge(START, "price").compile()


def setting_up(**arguments: Any) -> Any:
    @tool
    def set_up(host: str, config: str = "default") -> str:
        """Set a host up."""
        return f"{host} has {config}"

    return agent("v2", scripted([("set_up", arguments)], "{}"), [set_up])


def mailing(how: str) -> Any:
    """One node sends a mail. `how` says what makes it send that again."""
    sent = []

    @tool
    def mail(to: str) -> str:
        """Send a mail."""
        sent.append(to)
        if how == "the tool is retried" and len(sent) == 1:
            raise ConnectionError("no answer")
        return "sent"

    def node(state: Any) -> None:
        for _ in range(2 if how == "the node means to" else 1):
            mail.with_retry(wait_exponential_jitter=False).invoke({"to": "Ada"})
        if how == "the node is retried" and len(sent) == 1:
            raise ConnectionError("no answer")

    return wired(
        "START>a", a=(node, {"retry_policy": RetryPolicy(initial_interval=0, jitter=False)})
    ).compile()
