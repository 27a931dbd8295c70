"""What another program's database leaves open is worked out from what it keeps, or called unknown."""

from contextlib import suppress

import pytest
from langgraph.cache.memory import InMemoryCache
from langgraph.types import CachePolicy, Command, Send, interrupt
from support.fake_model import ask, scripted
from support.foreign import execute, is_postgres, read, record
from support.running import cli
from support.small_graphs import agent, wired
from support.stored import list_threads

from loopscope.analysis.findings import Findings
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


def attempting(*attempts):
    left = iter(attempts)

    def work(state):
        attempt = next(left)
        if "ask" in attempt:
            interrupt("Now?")
        if "fail" in attempt:
            raise ConnectionError("Down")

    return work


def status_after(db, graph, *inputs):
    for input in inputs:
        with suppress(ConnectionError):
            record(db, graph, input)
    history = read(db)
    return status_of(history, history.head())


@pytest.mark.parametrize(("attempts", "reason"), [(("fail", "ask"), "interrupt"), (("ask", "fail"), "error")])
def test_a_tasks_last_attempt_counts_where_the_order_is_kept(db, attempts, reason):
    status = status_after(db, wired("START>a", a=attempting(*attempts)).compile(), {}, None)
    expected = ("error", True) if is_postgres(db) else (reason, False)
    assert (status.reason, "which came last" in status.unknown) == expected


def test_an_error_after_an_answer_came_last(db):
    graph = wired("START>a", a=attempting("ask", "ask and fail")).compile()
    status = status_after(db, graph, {}, Command(resume="Yes"))
    assert (status.reason, status.unknown) == ("error", "")


def test_a_retry_that_succeeded_beside_a_question_is_no_failure(file):
    graph = wired("START>a START>b", a=attempting("fail", "pass"), b=lambda _: interrupt("Now?")).compile()
    assert status_after(file, graph, {}, None).reason == "interrupt"


def test_a_thread_saved_only_at_exit_shows_no_input_that_it_lacks(db):
    record(db, wired("START>a>b").compile(interrupt_before=["b"]), {}, durability="exit")
    record(db, agent(), ask("Six sevens?"), thread_id="u", durability="exit")
    inner = wired("START>a", a=attempting("ask")).compile()
    record(db, wired("START>first>sub", sub=inner).compile(), {}, thread_id="v", durability="exit")
    assert [one.outcome.first_input for one in list_threads(read(db).database)[::-1]] == [
        '(input not stored) {"log": ["a"]}',
        "Six sevens?",
        '(input not stored) {"log": ["first"]}',
    ]
    assert cli("inspect", db, "--thread", "t").out.startswith("step 1  (nodes unknown)\n")


@pytest.mark.parametrize("pruned", ["checkpoints", "writes"])
def test_a_thread_with_gaps_gets_no_invented_reason(db, pruned):
    model = scripted(*[[("multiply", {"a": n, "b": 1})] for n in range(3)], "Done")
    ids = [one.config["configurable"]["checkpoint_id"] for one in record(db, agent("v1", model), ask())]
    table = "checkpoint_writes" if pruned == "writes" and is_postgres(db) else pruned
    for id in ids[3:5]:
        execute(db, f"DELETE FROM {table} WHERE checkpoint_id = ?", [id])
    said = cli("inspect", db, "--thread", "t").out
    assert ("deferred" in said, "the stored checkpoints do not say" in said) == (False, True)
