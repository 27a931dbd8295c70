"""A failure cancels the tasks beside it, which get as far as they happen to. Their threads go on."""

import asyncio
import socket
import threading

import pytest
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from support.fake_model import ask
from support.replays import State, difference, recorded
from support.small_graphs import PATIENCE

from loopscope.analysis.traces.trace import calls_in
from loopscope.recordings import reader


class Race:
    """`beside` makes a call either before `crash` fails, or not until it is let go."""

    def __init__(self, when, nested=False, call=None):
        self.paid, self.errors = [], []
        self.began, self.go, self.done = threading.Event(), threading.Event(), threading.Event()

        @tool
        def pay(amount: int):
            """Pays."""
            self.paid.append(amount)

        def beside(state):
            self.began.set()
            assert when == "before" or self.go.wait(PATIENCE)
            try:
                (call or pay.invoke)({"amount": 5})
            except BaseException as error:
                self.errors.append(error)
            self.done.set()
            assert self.go.wait(PATIENCE)

        async def crash(state):
            await asyncio.to_thread((self.done if when == "before" else self.began).wait, PATIENCE)
            raise KeyError("no")

        async def work(state):
            try:
                return await inner.ainvoke(state)
            finally:
                if when == "after its task":
                    await asyncio.to_thread(self.finish)

        both = StateGraph(State).add_node(beside).add_node(crash)
        inner = both.add_edge(START, "beside").add_edge(START, "crash").compile()
        self.graph = StateGraph(State).add_node(work).add_edge(START, "work").compile() if nested else inner

    def finish(self):
        self.go.set()
        assert self.done.wait(PATIENCE)


TIMES = ["before", "after its task", "after the run"]


@pytest.mark.parametrize("replayed", TIMES)
@pytest.mark.parametrize("first", TIMES)
@pytest.mark.parametrize("nested", [False, True])
def test_how_far_a_task_got_beside_a_failure_is_no_difference(nested, first, replayed, tmp_path):
    race = Race(first, nested)
    path = recorded(race.graph, tmp_path / "run.json", ask())
    race.finish()
    assert race.paid == [5]
    assert {call.node for call in calls_in(reader.load(path).steps)} <= {"beside"}

    race = Race(replayed, nested)
    assert difference(path, race.graph) is None
    race.finish()
    assert race.paid == []


def test_a_thread_that_outlives_a_replay_makes_no_connection(tmp_path):
    race = Race("after the run")
    path = recorded(race.graph, tmp_path / "run.json", ask())
    race.finish()
    with socket.create_server(("127.0.0.1", 0)) as server:
        race = Race("after the run", call=lambda _: socket.create_connection(server.getsockname()).close())
        assert difference(path, race.graph) is None
        race.finish()
    assert "A replay runs nothing real" in str(*race.errors)


def test_a_new_call_counts_in_a_task_that_had_ended_beside_a_failure(tmp_path):
    @tool
    def pay(amount: int):
        """Pays."""

    def graph(amounts):
        ended = threading.Event()

        def beside(state):
            try:
                return {"out": [pay.invoke({"amount": amount}) for amount in amounts][:1]}
            finally:
                ended.set()

        def crash(state):
            ended.wait(PATIENCE)
            raise KeyError("no")

        both = StateGraph(State).add_node(beside).add_node(crash)
        return both.add_edge(START, "beside").add_edge(START, "crash").compile()

    first = difference(recorded(graph([1]), tmp_path / "run.json", ask()), graph([1, 2]))
    assert (first.node, first.what) == ("beside", "the call of pay")
