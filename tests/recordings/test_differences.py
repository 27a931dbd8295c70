"""The first difference is named with its step, node and kind, and nothing runs after it."""

import json
import socket
import threading
import uuid
from contextlib import closing, suppress
from datetime import date, timedelta

import pytest
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, Send, interrupt
from support.fake_model import SIX_SEVENS, ask, multiply, scripted
from support.replays import chain, difference, recorded
from support.small_graphs import PATIENCE, agent

import loopscope
from loopscope.analysis.traces.excerpts import sides

MODEL = scripted("Hello")
TODAY = date.today()  # read once, because the suite may run over midnight
ELSEWHERE = "provider.invalid"  # a name that is reserved, and is refused before it is looked up


class State(MessagesState):
    a: object
    b: object


def graph_of(work, ran=None):
    def last(state):
        ran is None or ran.append("last")

    return StateGraph(State).add_sequence([("work", work), last]).add_edge(START, "work").compile()


def found(tmp_path, before, after, input=None, **options):
    ran = []
    path = recorded(graph_of(before), tmp_path / "run.json", input or ask(), **options)
    first = difference(path, graph_of(after, ran))
    assert ran == ["last"] * (first is None)
    return first and (first.step, *first.path, first.node, first.kind, *sides(first))


def fails(error):
    raise error


def calls(*runnables_and_inputs):
    return lambda state: [runnable.invoke(input) for runnable, input in runnables_and_inputs] and None


def swallowing(work):
    def node(state):
        with suppress(Exception):
            work(state)

    return node


def sub(value):
    return (
        StateGraph(State)
        .add_sequence([("x", lambda _: {}), ("y", lambda _: {"a": value})])
        .add_edge(START, "x")
        .compile()
    )


CHANGES = {
    "a value": (lambda _: {"a": {"n": [1]}}, lambda _: {"a": {"n": [1.0]}}, (1, "work", "state", "1", "1.0")),
    "another key": (lambda _: {"a": 1}, lambda _: {"b": 1}, (1, "work", "state", '{"a": 1}', '{"b": 1}')),
    "a lost key": (lambda _: {"a": None}, lambda _: {}, (1, "work", "state", '{"a": null}', "(nothing)")),
    "a date": (
        lambda _: {"a": str(TODAY)},
        lambda _: {"a": str(TODAY + timedelta(1))},
        (1, "work", "state", f'"{TODAY}"', f'"{TODAY + timedelta(1)}"'),
    ),
    "a goto": (
        lambda _: {},
        lambda _: Command(goto="work"),
        (1, "work", "route", '["last"]', '["last", "work"]'),
    ),
    "a send": (
        lambda _: Command(goto=Send("last", {"a": 1})),
        lambda _: Command(goto=Send("last", {"a": 2})),
        (1, "work", "route", "1", "2"),
    ),
    "a prompt": (
        calls((MODEL, "one")),
        swallowing(calls((MODEL, "two"))),
        (1, "work", "model_input", '"one"', '"two"'),
    ),
    "arguments": (
        calls((multiply, {"a": 1, "b": 2})),
        calls((multiply, {"a": 1, "b": 3})),
        (1, "work", "tool_input", "2", "3"),
    ),
    "a new error": (
        lambda _: {},
        lambda _: fails(KeyError("k")),
        (1, "work", "error", "(nothing)", "\"KeyError: 'k'\""),
    ),
    "another error": (
        lambda _: fails(OSError("a")),
        lambda _: fails(OSError("b")),
        (1, "work", "error", '"OSError: a"', '"OSError: b"'),
    ),
    "an error that is gone": (
        lambda _: fails(OSError("a")),
        lambda _: {},
        (1, "work", "error", '"OSError: a"', "(nothing)"),
    ),
    "a new question": (
        lambda _: {},
        lambda _: interrupt("Sure?"),
        (1, "work", "state", "(nothing)", '"Sure?"'),
    ),
    "in a subgraph": (sub(1), sub(2), (2, "work", "y", "state", "1", "2")),
    "a subgraph's input": (
        calls((sub(1), {"b": 1})),
        calls((sub(1), {"b": 2})),
        (1, "work", "state", "1", "2"),
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_named(change, tmp_path):
    before, after, expected = CHANGES[change]
    assert found(tmp_path, before, after) == expected


@pytest.mark.parametrize("gone", [0, 1])
def test_a_call_that_is_new_or_gone(gone, tmp_path):
    nodes = [calls((MODEL, "one")), calls((MODEL, "one"), (MODEL, "one"))]
    *place, expected, got = found(tmp_path, nodes[gone], nodes[1 - gone])
    assert (place, (expected, got)[gone]) == ([1, "work", "model_input"], "(nothing)")


def test_an_answer_is_not_given_to_another_question(tmp_path):
    paid = []
    nodes = [lambda _, sum=sum: paid.append(interrupt(f"Pay {sum}?")) for sum in (5, 5000)]
    assert found(tmp_path, *nodes, answers=["yes"])[-2:] == ('"Pay 5?"', '"Pay 5000?"')
    assert paid == ["yes"]


def test_an_id_from_the_input_counts(tmp_path):
    input = {"b": [str(uuid.uuid4()) for _ in range(2)]}
    nodes = [lambda state, at=at: {"a": state["b"][at]} for at in (0, 1)]
    assert found(tmp_path, *nodes, input)[:3] == (1, "work", "state")


def test_a_new_fault_counts_when_all_else_is_the_same_and_a_note_does_not(tmp_path):
    def graph(update=None, **declared):
        def work(_):
            return Command(update=update, goto="last")

        builder = StateGraph(State).add_node("work", work, **declared)
        return builder.add_node("last", lambda _: {}).add_edge(START, "work").compile()

    path = recorded(graph(destinations=("last",)), tmp_path / "run.json", ask())
    assert difference(path, graph()) is None
    first = difference(path, graph({"misspelt": 1}))
    assert (first.step, first.node, first.kind, first.what) == (1, "work", "finding", "dropped_key")


def test_replay_raises_with_the_step_and_both_sides(tmp_path):
    def hook(state):
        message = state["messages"][-1]
        calls = [{**call, "args": {"a": 1, "b": 1}} for call in message.tool_calls]
        return {"messages": [message.model_copy(update={"tool_calls": calls})]}

    model = scripted([SIX_SEVENS], "{}")
    path = recorded(agent("v2", model, post_model_hook=lambda _: {}), tmp_path / "run.json", ask())
    with pytest.raises(
        AssertionError, match=r"Step 2, post_model_hook \(state\).*\n  expected: 6\n  got:      1"
    ):
        loopscope.replay(path, agent("v2", model, post_model_hook=hook))


def connects(state):
    socket.create_connection((ELSEWHERE, 443))


def on_its_own_thread(state):
    thread = threading.Thread(target=swallowing(connects), args=[state])
    thread.start()
    thread.join()


@pytest.mark.parametrize("node", [connects, swallowing(connects), on_its_own_thread])
def test_a_connection_to_another_host_is_refused_and_blamed_on_its_node(node, tmp_path):
    *place, _, got = found(tmp_path, lambda _: {}, node)
    assert (place, f"{ELSEWHERE}:443" in got) == ([1, "work", "error"], True)


@pytest.mark.parametrize("live_tools", [False, True])
def test_this_machine_is_reached_only_with_live_tools_and_never_a_proxy_on_it(
    live_tools, tmp_path, monkeypatch
):
    with closing(socket.create_server(("127.0.0.1", 0))) as server:
        kept_open = socket.create_connection(server.getsockname())
        for work in (
            lambda _: socket.create_connection(server.getsockname()).close(),
            lambda _: kept_open.sendall(b"x"),
        ):
            monkeypatch.delenv("https_proxy", raising=False)
            path = recorded(graph := chain(work=work), tmp_path / "run.json", ask())
            assert (difference(path, graph, live_tools) is None) == live_tools
            monkeypatch.setenv("https_proxy", f"http://localhost:{server.getsockname()[1]}")
            assert "the proxy at" in difference(path, graph, live_tools).got
        kept_open.close()


@pytest.mark.parametrize("end", [lambda: interrupt("Sure?"), lambda: fails(OSError("no"))])
def test_a_lost_call_counts_in_a_node_that_then_waits_or_fails(end, tmp_path):
    before = chain(work=lambda state: (multiply.invoke({"a": 1, "b": 2}), end()))
    path = recorded(before, tmp_path / "run.json", ask())
    assert difference(path, before) is None
    first = difference(path, chain(work=lambda state: end()))
    assert (first.kind, first.what) == ("tool_input", "the call of multiply")


def test_a_subgraph_that_is_cut_off_before_it_takes_its_input_is_not_blamed(tmp_path):
    def graph(prompt):
        is_routing, has_asked = threading.Event(), threading.Event()

        def route(state):
            is_routing.set()
            has_asked.wait(PATIENCE)
            MODEL.invoke("Which way?")
            return "x"

        def right(state):
            is_routing.wait(PATIENCE)
            try:
                MODEL.invoke(prompt)
            finally:
                has_asked.set()

        left = StateGraph(State).add_node("x", lambda _: {}).add_conditional_edges(START, route, ["x"])
        both = StateGraph(State).add_node("left", left.compile()).add_node(right)
        return both.add_edge(START, "left").add_edge(START, "right").compile()

    first = difference(recorded(graph("Be careful."), tmp_path / "run.json", ask()), graph("Be quick."))
    assert (first.node, first.kind, first.got) == ("right", "model_input", "Be quick.")


def test_a_write_counts_beside_a_node_that_waits(tmp_path):
    def graph(value):
        builder = (
            StateGraph(State)
            .add_node("work", lambda _: {"a": value})
            .add_node("ask", lambda _: interrupt("?"))
        )
        return builder.add_edge(START, "work").add_edge(START, "ask").compile()

    path = recorded(graph(1), tmp_path / "run.json", ask())
    assert difference(path, graph(1)) is None
    first = difference(path, graph(2))
    assert (first.node, first.kind, first.expected, first.got) == ("work", "state", 1, 2)


@pytest.mark.parametrize("pattern", ["content", "messages"])
def test_a_pattern_for_a_key_of_the_state_hides_no_prompt(pattern, tmp_path):
    def graph(prompt, value):
        return chain(work=lambda state: {"x": {pattern: value}, "out": [MODEL.invoke(prompt).text]})

    path = recorded(graph("one", 1), tmp_path / "run.json", ask())
    path.write_text(json.dumps({**json.loads(path.read_text()), "ignore": [pattern]}))
    assert difference(path, graph("one", 2)) is None
    assert difference(path, graph("two", 2)).kind == "model_input"
