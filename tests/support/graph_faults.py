"""Graphs with one mistake each, and graphs that only look as if they had one. Workers import this too."""

import operator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Any, TypedDict

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langgraph.channels import EphemeralValue, Topic, UntrackedValue
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.graph.message import add_messages
from langgraph.types import Command, Send
from pydantic import BaseModel
from support.small_graphs import wired


def extend(left, right):
    if left is None:
        left = []
    left.extend(right)
    return left


def extend_a_copy(left, right):
    left = list(left or [])
    left.extend(right)
    return left


def extend_elsewhere(left, right):
    return extend(left, right)


def tally(left, right):
    for key, count in right.items():
        left[key] = left.get(key, 0) + count
    return left


class Shop(TypedDict, total=False):
    cart: dict
    total: int
    log: Annotated[list, operator.add]
    visits: Annotated[int, operator.add]
    messages: Annotated[list, add_messages]
    extended: Annotated[list, extend]
    copied: Annotated[list, extend_a_copy]
    hidden: Annotated[list, extend_elsewhere]
    counts: Annotated[dict, tally]
    scratch: Annotated[dict, UntrackedValue]
    once: Annotated[str, EphemeralValue]
    news: Annotated[list, Topic(str)]


class Private(TypedDict, total=False):
    total: int
    secret: str


class Logged(TypedDict):
    log: Annotated[list, operator.add]


class Visited(TypedDict):
    visits: Annotated[int, operator.add]


class Line(BaseModel):
    count: int = 1


class Basket(BaseModel):
    total: int = 0
    log: list = []
    line: Line = Line()


@dataclass
class Crate:
    total: int = 0
    log: list = field(default_factory=list)


class Socket:
    pass


def shopping():
    return {
        "cart": {"items": ["tea"]},
        "total": 1,
        "log": ["in"],
        "visits": 2,
        "messages": [HumanMessage("Hi")],
    }


def line(node, router=None, state=Shop, ends=("last",)):
    """first > work > last, with the node as `work`, and the router after it."""
    builder = wired("START>first>work last", state, first=lambda _: {}, work=node, last=lambda _: {})
    if router:
        return builder.add_conditional_edges("work", router, ends and list(ends))
    return builder.add_edge("work", "last")


def jumping(command):
    return wired("START>work", Shop, work=(lambda _: command, {"destinations": ("last",)}), last=None)


def quiet(state):
    return {}


def onward(state):
    return "last"


def appends(state):
    state["cart"]["items"].append("jam")


def appends_and_routes(state):
    appends(state)
    return "last"


def assigns(state):
    state["total"] = 9


def assigns_and_routes(state):
    assigns(state)
    return "last"


def assigns_and_returns(state):
    state["total"] = 9
    state["cart"]["items"].append("jam")
    return {"total": state["total"], "cart": state["cart"]}


def prepends_a_prompt(state):
    state["messages"].insert(0, SystemMessage("Be brief."))
    return {"messages": [AIMessage("Yes.")]}


def rewrites_a_message(state):
    state["messages"][0].content = "Hello"
    return {"messages": [AIMessage("Yes.")]}


def rewrites_and_returns_a_message(state):
    state["messages"][0].content = "Hello"
    return {"messages": [state["messages"][0]]}


def appends_and_returns_a_message(state):
    state["messages"].append(reply := AIMessage("Yes."))
    return {"messages": [reply]}


def appends_and_returns_an_item(state):
    state["log"].append("x")
    return {"log": ["x"]}


def rebuilds_the_messages(state):
    return {
        "messages": [*({"role": "user", "content": one.text} for one in state["messages"]), AIMessage("Yes.")]
    }


def counts_on(state):
    return {"visits": state.get("visits", 0) + 1}


def counts_in_place(state):
    state["visits"] += 1
    return {"visits": state["visits"]}


def works_in_its_payload(payload):
    payload["total"] = 2
    return {"log": [payload["total"]]}


def sets_a_field(state):
    state.total = 9


def sets_a_nested_field(state):
    state.line.count = 9


def appends_to_a_field(state):
    state.log.append("x")


def subgraph(state=Shop, **update):
    return wired("START>inner", state, inner=lambda _: update).compile()


def looping(node, router):
    return wired("START>work", Shop, work=node).add_conditional_edges("work", router, ["work", END])


def fan_out(node):
    return wired("START>first", Shop, first=quiet, work=node).add_conditional_edges(
        "first", lambda _: [Send("work", {"item": n}) for n in range(2)], ["work"]
    )


def one_of_two(edges, **nodes):
    return wired(edges, Shop, **nodes).add_conditional_edges(START, lambda _: "a", ["a", "b"])


def talking(name):
    return lambda _: {"messages": [AIMessage(f"Ask {name}.")]}


def holding_itself():
    inner: list[Any] = []
    inner.append(inner)
    return inner


@dataclass
class Mistake:
    build: Any
    code: str
    node: str
    words: str
    stored: bool = False  # another program's database shows it too
    attached: bool = True
    level: str = "fault"


def in_place(build, words, **options):
    return Mistake(build, "changed_in_place", "work", words, **options)


def repeated(node, words="handed back the 1 item of 'log'", **options):
    return Mistake(lambda: line(node), "repeated_by_reducer", "work", words, **options)


def unsaved(node, words):
    return Mistake(lambda: line(node), "not_serialisable", "work", words, attached=False)


def unknown(build, words, **options):
    return Mistake(build, "unknown_node", "work", words, **options)


def dropped(node, words="'totl', which the state lacks, so it was dropped. Nearest key: 'total'"):
    return Mistake(lambda: line(node), "dropped_key", "work", words)


MISTAKES = {
    "goto": unknown(lambda: jumping(Command(goto="lsat")), "went to 'lsat', which is no node", stored=True),
    "goto END as text": unknown(lambda: jumping(Command(goto="END")), "Nearest: '__end__'", stored=True),
    "send": unknown(lambda: jumping(Command(goto=Send("lsat", {}))), "ended. Nearest: 'last'"),
    "send beside another": unknown(
        lambda: line(quiet, lambda _: [Send("lsat", {}), Send("last", {})]),
        "so LangGraph ignored it. Nearest: 'last'",
        stored=True,
    ),
    "router": unknown(lambda: line(quiet, lambda _: "Last", ends=None), "'Last', which is no", stored=True),
    "router with a map": unknown(lambda: line(quiet, lambda _: "lsat"), "nor a node. Nearest: 'last'"),
    "node outside the map": unknown(lambda: line(quiet, lambda _: "first"), "which its path map lacks"),
    "END outside the map": unknown(lambda: line(quiet, lambda _: END), "'__end__', which its path map lacks"),
    "router with no answer": unknown(lambda: line(quiet, lambda _: None), "None, which is no route"),
    "no answer and no map": unknown(
        lambda: line(quiet, lambda _: None, ends=None), "of work chose None, which"
    ),
    "START and no map": unknown(
        lambda: line(quiet, lambda _: [START], ends=None), "of work chose START, which"
    ),
    "choice of another type": unknown(
        lambda: wired("START>work>last", Shop).add_conditional_edges("work", lambda _: 1, {"1": "last"}),
        "only as another type",
    ),
    "key": dropped(lambda _: {"totl": 2}),
    "key in a command": dropped(lambda _: [Command(update={"totl": 2})]),
    "key in a command's pairs": dropped(lambda _: Command(update=[("totl", 2)])),
    "key beside the rest": dropped(lambda state: {"cart": state["cart"], "totl": 2}),
    "node leaks": in_place(lambda: line(appends), "changed 'cart' in place"),
    "router leaks": in_place(lambda: line(quiet, appends_and_routes), "router appends_and_routes"),
    "node loses": in_place(lambda: line(assigns), "the change was lost", attached=False),
    "router loses": in_place(
        lambda: line(lambda _: {"total": 3}, assigns_and_routes), "router assigns_and_routes", attached=False
    ),
    "prompt inserted": in_place(lambda: line(prepends_a_prompt), "changed 'messages' in place"),
    "message rewritten": in_place(lambda: line(rewrites_a_message), "changed 'messages' in place"),
    "item twice": in_place(lambda: line(appends_and_returns_an_item), "changed 'log'", attached=False),
    "field lost": in_place(lambda: line(sets_a_field, state=Basket), "was lost", attached=False),
    "validated list": in_place(lambda: line(appends_to_a_field, state=Basket), "was lost", attached=False),
    "dataclass list": in_place(lambda: line(appends_to_a_field, state=Crate), "later nodes see it"),
    "reducer": in_place(lambda: line(lambda _: {"extended": ["x"]}, onward), "write was applied twice"),
    "reducer's helper": in_place(
        lambda: line(lambda _: {"hidden": ["x"]}, onward), "reducer extend_elsewhere"
    ),
    "counting reducer": in_place(lambda: line(lambda _: {"counts": {"a": 1}}, onward), "was applied twice"),
    "reducer with no router": in_place(lambda: line(lambda _: {"extended": ["x"]}), "extend", level="note"),
    "subgraph": repeated(subgraph(Logged), stored=True),
    "own list": repeated(lambda state: {"log": state["log"]}),
    "longer list": repeated(lambda state: {"log": [*state["log"], "x"]}),
    "messages rebuilt": repeated(rebuilds_the_messages, "the 1 item of 'messages'"),
    "number": repeated(subgraph(Visited, visits=1), "the value of 'visits'"),
    "counter": repeated(counts_on, "the value of 'visits'"),
    "counter in place": repeated(counts_in_place, "the value of 'visits'"),
    "join": Mistake(
        lambda: one_of_two("a+b>work"),
        "join_never_fired",
        "work",
        "got a, and still waits for b",
        stored=True,
    ),
    "deferred join": Mistake(
        lambda: one_of_two("a+b>work", work=(None, {"defer": True})),
        "join_never_fired",
        "work",
        "for b",
        True,
    ),
    "uneven branches": Mistake(
        lambda: wired("START>a>work START>b>c>d>work", Shop),
        "ran_twice",
        "work",
        "2 and 4",
        True,
        level="note",
    ),
    "ping-pong": Mistake(
        lambda: wired("START>a>b", Shop, a=talking("b"), b=talking("a")).add_conditional_edges(
            "b", lambda state: "a" if len(state["messages"]) < 9 else END, ["a", END]
        ),
        "cycle_without_progress",
        "a, b",
        "a and b have gone round 3 times with the same messages",
        stored=True,
    ),
    "object": unsaved(lambda _: {"cart": {"a": [1, Socket()]}}, "wrote a Socket at cart['a'][1]"),
    "object in a model": unsaved(lambda _: {"cart": Basket(log=[Socket()])}, "a Socket at cart.log[0]"),
    "object in a send": unsaved(lambda _: Command(goto=Send("last", {"s": Socket()})), "at Send.arg['s']"),
    "endless list": unsaved(lambda _: {"cart": holding_itself()}, "a list that holds itself at cart[0]"),
    "no way in": Mistake(
        lambda: wired("START>a work", Shop), "unreachable_node", "work", "No edge", level="note"
    ),
}

SOUND = {
    "goto": lambda: jumping(Command(goto="last")),
    "key for the router": lambda: line(lambda _: {"to": "last"}, lambda state: state["to"]),
    "private key of a subgraph": lambda: line(subgraph(Private, secret="s")),
    "and of one that is called": lambda: line(lambda state: subgraph(Private, secret="s").invoke(state)),
    "payload handed on": lambda: fan_out(lambda payload: {**payload, "log": ["x"]}),
    "payload worked in": lambda: fan_out(works_in_its_payload),
    "changed and returned": lambda: line(assigns_and_returns, onward),
    "message rewritten and returned": lambda: line(rewrites_and_returns_a_message, onward),
    "message appended and returned": lambda: line(appends_and_returns_a_message),
    "messages handed back": lambda: line(lambda state: {"messages": [*state["messages"], AIMessage("Yes.")]}),
    "reducer that copies": lambda: line(lambda _: {"copied": ["x", "x"]}, onward),
    "channels that clear": lambda: line(lambda _: {"once": "x", "news": "y", "scratch": {}}),
    "same item again": lambda: line(lambda _: {"log": ["in"], "visits": 2}),
    "same words again": lambda: line(lambda _: {"messages": [HumanMessage("Hi")]}),
    "same items each round": lambda: wired(
        "START>work", Shop, work=lambda _: {"copied": ["x", "y"]}
    ).add_conditional_edges("work", lambda state: "work" if len(state["copied"]) < 4 else END, ["work", END]),
    "items with lists as ids": lambda: wired(
        "START>a>b", Shop, a=lambda _: {"log": [{"id": [1]}]}, b=lambda _: {"log": [{"id": [2]}]}
    ),
    "sum of another's": lambda: line(lambda _, page={"visits": 7}: {"visits": page["visits"] + 1}),
    "counting loop": lambda: looping(
        lambda state: {"total": state["total"] + 1, "log": ["in"]},
        lambda s: "work" if s["total"] < 6 else END,
    ),
    "edges in place of a join": lambda: one_of_two("a>work b>work"),
    "list edge": lambda: wired("START>a START>b>c a+c>work", Shop),
    "deferred": lambda: wired("START>a>work START>b>c>work", Shop, work=(None, {"defer": True})),
    "loop beside a branch": lambda: wired("START>a>b START>c>d>e>f", Shop).add_conditional_edges(
        "b", lambda state: "a" if state["log"].count("a") < 2 else END, ["a", END]
    ),
}


def input_for(builder):
    return shopping() if builder.state_schema is Shop else {"total": 1, "log": ["in"]}


def inside(builder):
    """The graph as a subgraph that is given the same input, and whose result is not used."""
    child = builder.compile()

    async def call(state):
        await child.ainvoke(input_for(builder))

    return StateGraph(Private).add_node("outer", call).add_edge(START, "outer").compile()


def mistaken(name):
    return MISTAKES[name].build().compile()


def run_all():
    """As a program would: each mistake that can be seen from outside, then each sound graph."""
    builds = {name: one.build for name, one in MISTAKES.items() if one.attached}
    for name, build in {**builds, **{f"sound {name}": build for name, build in SOUND.items()}}.items():
        with suppress(KeyError, ValueError):
            build().compile(name=name).invoke(input_for(build()))
    with suppress(TypeError):
        graph = MISTAKES["object"].build().compile(InMemorySaver(), name="object")
        graph.invoke(shopping(), {"configurable": {"thread_id": "t"}})


if __name__ == "__main__":
    run_all()
