"""What another program's database leaves open is worked out from what it keeps, or called unknown."""

import pytest
from langgraph.cache.memory import InMemoryCache
from langgraph.types import CachePolicy, Send
from support.foreign import execute, read, record
from support.small_graphs import wired

from loopscope.analysis.run import Findings
from loopscope.analysis.why import reasons
from loopscope.history.status import status_of


@pytest.fixture
def file(tmp_path):
    return str(tmp_path / "theirs.sqlite")


def sending(*names, **nodes):
    builder = wired("START>a worker", **nodes)
    return builder.add_conditional_edges("a", lambda _: [Send(name, {}) for name in names])


@pytest.mark.parametrize("has_paths", [True, False])
def test_a_send_to_no_node_is_not_shown_as_having_run(file, has_paths):
    record(file, sending("workr", "worker").compile(), {})
    if not has_paths:
        execute(file, "UPDATE writes SET task_path = ''")
    history = read(file)
    sent = history.parent(history.head())
    assert history.ran(history.head()) == ("worker",)
    assert [task.node for task in history.tasks(sent)] == ["worker"]
    assert "'workr', which is no node" in reasons(history, sent)[-1].text
    assert [(one.code, one.step) for one in Findings(history).at(history.head())] == [("unknown_node", 1)]


def test_a_task_that_stored_no_writes_has_still_run(file):
    graph = sending("worker", worker=(None, {"cache_policy": CachePolicy()})).compile(cache=InMemoryCache())
    record(file, graph, {}, thread_id="first")
    record(file, graph, {})
    execute(file, "DELETE FROM writes WHERE task_path LIKE '%push%'")
    history = read(file)
    assert (history.ran(history.head()), Findings(history).at(history.head())) == (("worker",), [])


def test_a_send_is_in_doubt_until_its_step_leads_on(file):
    graph = sending("workr", "worker").compile(interrupt_before=["worker"])
    record(file, graph, {})
    history = read(file)
    findings, sent = Findings(history), history.head()
    assert "unknown whether the Sends to 'workr', 'worker' can run" in status_of(history, sent).unknown
    assert findings.at(sent) == []
    record(file, graph, None)
    history.refresh()
    assert (history.next(sent), status_of(history, sent).unknown) == (("worker",), "")
    assert [(one.code, one.step) for one in findings.at(history.head())] == [("unknown_node", 1)]


def test_a_send_that_a_new_turn_dropped_is_no_fault(file):
    record(file, sending("worker").compile(interrupt_before=["worker"]), {}, {}, durability="exit")
    history = read(file)
    assert [history.next(step) for step in history.order] == [("worker",)] * 2
