"""Graphs whose nodes note each time that they start and finish, as a tool with real effects would show.

Notes go to a file, so that a test can read those of a server in another process.
"""

import json
import operator
from pathlib import Path
from typing import Annotated, TypedDict

from langgraph.channels import BinaryOperatorAggregate
from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt


class State(TypedDict, total=False):
    # The path of the file, which parallel subgraphs all hand back. A reducer of our own would hold the input.
    notes: Annotated[str, BinaryOperatorAggregate(str, max)]
    tag: Annotated[str, lambda old, new: new]  # tells the tasks of a fan-out apart
    said: Annotated[dict, operator.or_]


def read_notes(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()] if Path(path).exists() else []


def _node(name, is_async):
    """A name that starts with `ask` asks, `form` asks twice, and `flaky` fails the first time."""

    def node(state, runtime):
        info = runtime.execution_info
        path = [part.split(":")[0] for part in info.checkpoint_ns.split("|")]
        what = "/".join(path) + state.get("tag", "")

        def note(event):
            with Path(state["notes"]).open("a") as file:
                file.write(json.dumps([event, what, info.checkpoint_id]) + "\n")

        note("started")
        if name == "flaky" and ["failed", what] not in [one[:2] for one in read_notes(state["notes"])]:
            note("failed")
            raise ValueError("first try")
        questions = {"ask": ["Sure?"], "form": ["Name?", "Age?"]}.get(name, [])
        answers = [interrupt(question) for question in questions]
        note("finished")
        return {"said": {what: answers}}

    async def async_node(state, runtime):
        return node(state, runtime)

    return async_node if is_async else node


def _wired(paths, is_async, **subgraphs):
    builder = StateGraph(State)
    paths = [path.split(">") for path in paths.split()]
    for name in dict.fromkeys(name for path in paths for part in path for name in part.split("+")):
        if name != "START":
            builder.add_node(name, subgraphs.get(name) or _node(name, is_async))
    for path in paths:
        for source, target in zip(path, path[1:]):  # noqa: RUF007
            builder.add_edge(source.split("+") if "+" in source else source.replace("START", START), target)
    return builder


def nested(is_async=False):
    inner = _wired("START>m>n", is_async).compile()
    child = _wired("START>x>ask>inner>y", is_async, inner=inner).compile()
    return _wired("START>a>sub>form>b", is_async, sub=child).compile()


def parallel(is_async=False):
    p, q = _wired("START>x>y>z", is_async).compile(), _wired("START>x>form>z", is_async).compile()
    return _wired("START>a a>p a>q a>r p+q+r>ask>b", is_async, p=p, q=q).compile()


def fan_out(is_async=False):
    child = _wired("START>x>ask>y", is_async).compile()

    def call(state):
        return {"said": child.invoke(state)["said"]}

    async def call_later(state):
        return {"said": (await child.ainvoke(state))["said"]}

    builder = _wired("START>a sub>b", is_async, sub=call_later if is_async else call)
    builder.add_conditional_edges(
        "a", lambda state: [Send("sub", {**state, "tag": n}) for n in "123"], ["sub"]
    )
    return builder.compile()


def failing(is_async=False):
    child = _wired("START>x>flaky>y", is_async).compile()
    return _wired("START>a>sub>flaky>b", is_async, sub=child).compile()


def compiled_stops(is_async=False):
    p, q = (_wired("START>x>y>z", is_async).compile(interrupt_before=["y"]) for _ in "pq")
    return _wired("START>a a>p a>q p+q>b", is_async, p=p, q=q).compile(interrupt_before=["b"])


def remembering(is_async=False):
    child = _wired("START>x>ask>y", is_async).compile(checkpointer=True)
    return _wired("START>a>sub>b", is_async, sub=child).compile()


GRAPHS = [nested, parallel, fan_out, failing, compiled_stops, remembering]
