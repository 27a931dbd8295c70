"""A scratch database puts off its writes, and no reader can tell."""

import pytest
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send, interrupt
from support.fake_model import ask

from loopscope.debugger import commands
from loopscope.debugger.api import new_run_info
from loopscope.debugger.run import Run
from loopscope.drivers.in_process import use_graph
from loopscope.history.thread import History
from loopscope.stores.opening import open_database
from loopscope.stores.scratch import ScratchDatabase


def asking_graph():
    builder = StateGraph(MessagesState).add_node("greet", lambda state: {"messages": "Hello"})
    builder.add_node("check", lambda given: {"messages": interrupt(given)}).add_edge(START, "greet")
    return builder.add_conditional_edges("greet", lambda state: [Send("check", "Go on?")]).compile()


def finished_run(database):
    run = Run(use_graph(asking_graph()), database, new_run_info(None, {}, None))
    run.do(commands.Begin(ask()))
    stop = run.do(commands.Advance("continue"))
    assert run.do(commands.Answer({stop.interrupts[0].id: "Yes"}, confirmed=True)).reason == "finished"
    run.release()
    return run.history


def contents(history, step):
    state = history.snapshot(step)
    tasks = [(task.node, task.keys, task.triggers, task.answers) for task in history.tasks(step)]
    return step.number, [message.text for message in state.messages], state.next, tasks


@pytest.mark.parametrize("newest_first", [False, True])
def test_it_reads_back_as_an_ordinary_database_does(newest_first):
    def read(history):
        return [contents(history, step) for step in history.order[:: -1 if newest_first else 1]]

    expected, history = read(finished_run(open_database(None))), finished_run(ScratchDatabase())
    assert len(expected) == 4
    assert read(history) == expected
    other = History(history.database, history.thread_id)
    other.refresh()
    assert read(other) == expected


def test_reading_one_checkpoint_stores_only_that_and_keeps_the_others():
    database, stored = ScratchDatabase(), []
    for put in ("a1", "b1", "a2"):
        database.store_at(put[0], lambda put=put: stored.append(put))
    with pytest.raises(KeyError), database.limited_to("a"):
        database.query("SELECT 1")
        raise KeyError
    assert stored == ["a1", "a2"]
    database.query("SELECT 1")
    assert stored == ["a1", "a2", "b1"]
