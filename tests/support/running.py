"""Ways to run graphs and the command line, and to compare what they give."""

import contextlib
import io
import textwrap
from dataclasses import dataclass

from loopscope.cli import main
from loopscope.values.messages import signature
from loopscope.values.plain import plain


def outcome(graph, input, limit=25):
    """Which tasks ran, in order, and the final state or the exception. Message ids are left out."""
    tasks, state = [], {}
    config = {"recursion_limit": (graph.config or {}).get("recursion_limit", limit)}
    config["recursion_limit"] = min(config["recursion_limit"], limit)
    try:
        for mode, data in graph.stream(input, config, stream_mode=["tasks", "values"]):
            if mode == "values":
                state = data
            elif "input" in data:
                tasks.append(data["name"])
    except Exception as error:
        return tasks, (type(error).__name__, str(error))
    return tasks, comparable(state)


def comparable(state):
    return {
        key: list(map(signature, value)) if key.endswith("messages") else plain(value)
        for key, value in state.items()
        if key != "__interrupt__"
    }


def edges_of(graph):
    return {(edge.source, edge.target, edge.conditional) for edge in graph.get_graph().edges}


@dataclass
class Result:
    status: int
    out: str
    err: str


def cli(*words):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main([str(word) for word in words])
        except SystemExit as exit:
            status = exit.code
    return Result(status, out.getvalue(), err.getvalue())


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return folder


def counter_source(step=1, name="add"):
    return textwrap.dedent(f"""
        from typing import TypedDict
        from langgraph.graph import START, StateGraph

        class State(TypedDict):
            n: int

        def {name}(state):
            return {{"n": state["n"] + {step}}}

        builder = StateGraph(State).add_node("first", lambda state: {{}}).add_node({name})
        builder.add_edge(START, "first").add_edge("first", "{name}")
        graph = builder.compile()
    """)
