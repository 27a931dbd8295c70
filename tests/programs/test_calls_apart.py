"""Each call and each key of one program ends up where it belongs. The cases share a process."""

import sys
from pathlib import Path

import pytest
from support.programs import recorded, stored_runs
from support.running import write_files
from support.stored import everything_in

from loopscope.model.journal import Output

SCRIPT = r"""
    import asyncio, contextlib, copy, io, os, pickle, threading
    from typing import Any, TypedDict
    from langchain_core.language_models import FakeListChatModel
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph

    class State(TypedDict):
        x: Any

    def graph(node, saver=None, router=lambda state: "work"):
        builder = StateGraph(State).add_node("work", node).add_conditional_edges(START, router, ["work"])
        return builder.compile(checkpointer=saver)

    def thread(id):
        return {"configurable": {"thread_id": id}}

    HUSH = "hush" + "0123456789abcdef"

    def quoting(key):
        print({"key": key})
        FakeListChatModel(responses=["Hello"]).invoke(key)
        return {"x": key}

    def late(state):
        os.environ["LATE_API_KEY"] = key = f'late\n"{HUSH}\\ä'
        return quoting(key)

    graph(late).invoke({"x": "late"})
    inner = graph(lambda state, config: quoting(config["configurable"]["api_key"]))
    own = {"configurable": {"api_key": f"inner{HUSH}"}}
    graph(lambda state: inner.invoke(state, own)).invoke({"x": "inner"})
    os.environ["USER_API_KEY"] = f"user{HUSH}"
    graph(lambda state: {}, InMemorySaver()).invoke({"x": "id"}, thread(f"of user{HUSH}"))

    first, second = (graph(lambda state: {}, InMemorySaver()) for _ in range(2))
    first.invoke({"x": "first saver"}, thread("1"))
    second.invoke({"x": "second saver"}, thread("1"))
    first.update_state(thread("1"), {"x": "edited"})
    first.invoke({"x": "again"}, thread("1"))

    together = threading.Barrier(2)
    twice = graph(graph(lambda state: (together.wait(), print("approved"))[1]), InMemorySaver())
    twice.invoke({"x": "twice"}, thread("2"), interrupt_before=["work"])
    clicks = [threading.Thread(target=twice.invoke, args=(None, thread("2"))) for _ in range(2)]
    [click.start() for click in clicks], [click.join() for click in clicks]

    with contextlib.redirect_stdout(captured := io.StringIO()):
        graph(lambda state: {}, router=lambda state: print("routing") or "work").invoke({"x": "router"})
    for other in (copy.deepcopy(captured), pickle.loads(pickle.dumps(captured))):
        other.write("more")
        assert (captured.getvalue(), other.getvalue()) == ("routing\n", "routing\nmore")

    async def outliving():
        ended, tasks = asyncio.Event(), []
        async def later():
            await ended.wait()
            for _ in range(2):
                await graph(lambda state: {}).ainvoke({"x": "later"})
        async def starting(state):
            tasks.append(asyncio.create_task(later()))
        await graph(starting).ainvoke({"x": "starts a task"})
        ended.set()
        await tasks[0]

    asyncio.run(outliving())
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("apart")
    write_files(folder, {"main.py": SCRIPT})
    result = recorded(folder / "runs.sqlite", sys.executable, "main.py", cwd=folder)
    assert result.returncode == 0, result.stderr
    return folder / "runs.sqlite", result.stderr


def histories(program, *words):
    return [history for run, history in stored_runs(program[0]) if any(word in run.name for word in words)]


def printed(history):
    return [(one.node, one.text) for one in history.journal.records if isinstance(one, Output)]


def test_no_key_is_stored_however_late_it_comes_or_is_spelt(program):
    assert len(histories(program, "late", "inner", "id")) == 3
    assert b"hush0123" not in everything_in(Path(program[0]).parent, "*.sqlite*")


def test_a_turn_after_an_edit_joins_the_run_of_its_own_saver(program):
    ends = [history.snapshot(history.head()).values["x"] for history in histories(program, "saver")]
    assert ends == ["again", "second saver"]


def test_two_calls_from_one_checkpoint_each_keep_their_subgraph(program):
    assert list(map(printed, histories(program, "twice", "resumed"))) == [[("work", "approved")]] * 2


def test_what_the_starts_router_prints_is_kept(program):
    assert list(map(printed, histories(program, "router"))) == [[("__start__", "routing")]]


def test_it_says_once_that_a_graph_which_outlives_its_call_is_not_recorded(program):
    assert program[1].count("A graph is not recorded") == 1
