"""Other programs' databases, read without their code, on SQLite and on Postgres."""

import sys
import threading
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypedDict

import ormsgpack
import pytest
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Command, interrupt
from pydantic import BaseModel, SecretStr
from support.fake_model import ask
from support.foreign import execute, is_postgres, read, record, their_saver, thread
from support.parity_cases import CASES, fails
from support.small_graphs import PATIENCE, agent, chain, nested, wired
from support.stored import list_threads

from loopscope.analysis.findings import Findings
from loopscope.analysis.why import reasons
from loopscope.history.questions import NOT_RECORDED, questions_at
from loopscope.history.status import status_of
from loopscope.model.errors import LoopscopeError, StorageError
from loopscope.stores.checkpoints.catalog import time_of
from loopscope.stores.locations import open_database
from loopscope.stores.own.runs import find_run


class Anything(TypedDict, total=False):
    value: Any


def holding(value):
    return wired("START>a>b", Anything, a=lambda state: {"value": value}, b=lambda state: None).compile()


def look_at_everything(db):
    """All that the page reads of a thread. Returns the snapshots."""
    history = read(db)
    findings = Findings(history)
    list_threads(history.database), find_run(history.database, "t")
    for step in history.order:
        status_of(history, step), findings.at(step), reasons(history, step), history.is_shown(step)
    snapshots = [history.snapshot(step) for step in history.order]
    history.database.release()
    return snapshots


@pytest.mark.parametrize(
    "name",
    [
        *("send_fan_out", "uneven_join", "deferred", "goto_with_sends", "goto_parent", "parallel_subgraphs"),
        *("error_handler", "v2_two_calls", "create_agent_agents_in_tools", "call_limit_middleware"),
    ],
)
def test_steps_next_nodes_and_values_are_those_that_langgraph_reports(db, name):
    case = CASES[name]([])
    expected = record(db, case.graph, case.input, case.input, durability="sync")
    history = read(db)
    steps = history.branch(history.head())
    assert [step.id for step in steps] == [
        state.config["configurable"]["checkpoint_id"] for state in expected
    ]
    # Asked first, because it takes a short cut while no state is loaded.
    ran = [history.ran(step) for step in steps]
    for step, state, nodes, before in zip(steps, expected, ran, [None, *expected]):
        snapshot = history.snapshot(step)
        assert sorted(snapshot.next) == sorted(task.name for task in state.tasks)
        assert sorted(nodes) == sorted(task.name for task in (before.tasks if step.source == "loop" else ()))
        assert {key: snapshot.values.get(key, []) for key in state.values} == state.values
    assert status_of(history, history.head()).reason == "finished"


def test_a_join_that_a_slow_saver_stored_as_full_too_early_is_not_shown_as_next(db):
    filled = threading.Event()
    with their_saver(db) as saver:
        put = saver.put
        saver.put = lambda *arguments: filled.wait(PATIENCE) and put(*arguments)
        builder = wired("START>a>b START>d b+d>e", e=lambda state: filled.set())
        builder.compile(saver).invoke({"log": []}, thread())
    history = read(db)
    assert [history.next(step) for step in history.order[1:]] == [("a", "d"), ("b",), ("e",), ()]


def test_subgraphs_are_filed_under_the_step_that_ran_them(db):
    record(db, wired("START>top", top=nested()).compile(), {"value": 1})
    history = read(db)
    (top,) = history.child_heads(history.parent(history.head()))
    (inner,) = [child for step in history.branch(top) for child in history.child_heads(step)]
    assert (inner.path, history.snapshot(inner).values) == (("top", "sub"), {"inner": ["x"], "value": 2})
    assert history.root_of(inner) == history.parent(history.head())


def test_branches_made_by_the_other_program_are_shown(db):
    states = record(db, chain(), {"log": []})
    with their_saver(db) as saver:
        graph = chain(checkpointer=saver)
        graph.invoke(None, graph.update_state(states[2].config, {"log": ["new"]}, as_node="a"))
    history = read(db)
    logs = [history.snapshot(tip).values["log"] for tip in history.tips()]
    assert logs == [["a", "b", "c"], ["a", "new", "b", "c"]]


def test_questions_and_failures_are_shown(db):
    graph = wired("START>q>f", q=lambda state: {"value": interrupt({"pick": 1})}, f=fails).compile()
    record(db, graph, {"log": []})
    history = read(db)
    assert [item.value for item in status_of(history, history.head()).interrupts] == [{"pick": 1}]
    with pytest.raises(ValueError, match="boom"):
        record(db, graph, Command(resume=1))
    history.refresh()
    failure = status_of(history, history.head()).failure
    assert (failure.nodes, failure.message) == (["f"], "ValueError('boom')")


def test_a_thread_saved_only_at_exit_claims_no_steps_that_it_lacks(db):
    record(db, agent(), ask(), ask(), durability="exit")
    history = read(db)
    assert [(len(history.snapshot(step).messages), history.ran(step)) for step in history.order] == [
        (4, ()),
        (8, ()),
    ]
    assert [reason.kind for reason in reasons(history, history.head())] == ["unknown"]


def test_reading_changes_nothing(db):
    def contents():
        if not is_postgres(db):
            return Path(db).read_bytes()
        tables = execute(db, "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1")
        return {table: execute(db, f"SELECT xmin::text, t::text FROM {table} t") for (table,) in tables}

    record(db, agent(), ask())
    before = contents()
    assert len(look_at_everything(db)) == 5
    with pytest.raises(StorageError, match=r"read-?only"):
        open_database(db, read_only=True).write("DELETE FROM checkpoints")
    assert contents() == before


def test_a_thread_can_be_followed_while_another_program_writes_it(db):
    record(db, chain(), {"log": []})
    history, counts = read(db), []
    writer = threading.Thread(target=record, args=(db, chain(), *[{"log": []}] * 15))
    writer.start()
    while writer.is_alive() or not counts or counts[-1] < 48:
        history.refresh()
        snapshot = history.snapshot(history.head())
        assert snapshot.problem is None
        counts.append(len(snapshot.values["log"]))
    assert counts == sorted(counts)
    assert [history.ran(step) for step in history.order] == [(), ("__start__",), ("a",), ("b",), ("c",)] * 16


def test_a_step_first_seen_half_run_is_complete_later(db):
    graph = wired("START>a START>q", q=lambda state: {"value": interrupt("?")}).compile()
    record(db, graph, {"log": []})
    history = read(db)
    record(db, graph, Command(resume=1))
    history.refresh()
    assert history.ran(history.head()) == ("a", "q")


def test_nothing_named_in_a_blob_is_imported(db, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("class Thing:\n    def __init__(self, *args, **kwargs): ...\n")
    monkeypatch.syspath_prepend(tmp_path)

    class Planting(JsonPlusSerializer):
        def dumps_typed(self, value):
            things = [
                ormsgpack.Ext(code, ormsgpack.packb(["planted", "Thing", fields, "method"]))
                for code, fields in enumerate(["one", ["two"], {"a": 3}, ["four"], {"a": 5}, {"a": 6}])
            ]
            inner = value.get("channel_values", {}) if isinstance(value, dict) else {}
            if inner.get("value") == ["bait"]:
                value = {**value, "channel_values": {**inner, "value": things}}
            return super().dumps_typed(things if value == ["bait"] else value)

    with their_saver(db, Planting()) as saver:
        holding(["bait"]).copy({"checkpointer": saver}).invoke({}, thread())
    assert look_at_everything(db)[-1].values["value"][:3] == ["one", ["two"], {"a": 3}]
    assert "planted" not in sys.modules


@dataclass
class Place:
    city: str


class Person(BaseModel):
    home: Place
    password: SecretStr


def test_the_programs_own_types_arrive_as_their_fields(db):
    moment = datetime(2020, 1, 2, tzinfo=UTC)
    record(db, holding([Person(home=Place("Oslo"), password="hunter2"), Place("Rome"), moment, {1}]), {})
    person = {"home": {"city": "Oslo"}, "password": "***"}
    assert look_at_everything(db)[-1].values["value"] == [person, {"city": "Rome"}, moment, {1}]


class Reversing:
    def encrypt(self, plaintext):
        return "reversed", plaintext[::-1]

    def decrypt(self, name, ciphertext):
        return ciphertext[::-1]


@pytest.mark.parametrize(
    ("serde", "value", "problem"),
    [
        (EncryptedSerializer(Reversing()), ["text"], "is encrypted"),
        (JsonPlusSerializer(pickle_fallback=True), range(3), "is pickled"),
    ],
    ids=["encrypted", "pickled"],
)
def test_blobs_that_cannot_be_read_safely_say_why(db, serde, value, problem):
    record(db, holding(value), {}, serde=serde)
    assert problem in look_at_everything(db)[-1].problem


def test_one_unreadable_checkpoint_does_not_hide_the_rest(db):
    broken = record(db, chain(), {"log": []})[2].config["configurable"]["checkpoint_id"]
    junk = "'{}'::jsonb" if is_postgres(db) else "x'c1c1'"
    execute(db, f"UPDATE checkpoints SET checkpoint = {junk} WHERE checkpoint_id = ?", [broken])
    snapshots = look_at_everything(db)
    assert [bool(snapshot.problem) for snapshot in snapshots] == [False, False, True, False, False]
    assert snapshots[-1].values == {"log": ["a", "b", "c"]}


@pytest.mark.parametrize("metadata", ["[]", '{"step": "x", "parents": 3, "source": null}', "{}"])
def test_odd_metadata_does_not_hide_a_thread(db, metadata):
    record(db, chain(), {"log": []})
    execute(db, f"UPDATE checkpoints SET metadata = '{metadata}'")
    assert look_at_everything(db)[-1].values == {"log": ["a", "b", "c"]}


def test_a_schema_from_before_task_paths_is_read_as_it_is(db):
    record(db, agent("v1"), ask())
    execute(db, f"ALTER TABLE {'checkpoint_writes' if is_postgres(db) else 'writes'} DROP COLUMN task_path")
    assert look_at_everything(db)[-1].messages[-1].text == "It is 42"
    history = read(db)
    assert [history.ran(step) for step in history.order[2:]] == [("agent",), ("tools",), ("agent",)]


def test_threads_are_paged_and_searched(db):
    names = ["b", "A_1", "a%1", "ab1", "c"]
    for name in names:
        record(db, agent(), ask(f"Question {name}"), thread_id=name)
    database = open_database(db, read_only=True)

    def listed(**options):
        return [summary.thread_id for summary in list_threads(database, **options)]

    assert [listed(limit=2, skip=skip) for skip in (0, 2, 4, 6)] == [["c", "ab1"], ["a%1", "A_1"], ["b"], []]
    assert [listed(search=text) for text in ("a_", "%", "B", "?", "'")] == [
        ["A_1"],
        ["a%1"],
        ["ab1", "b"],
        [],
        [],
    ]
    (summary,) = list_threads(database, search="c")
    assert (summary.checkpoints, summary.outcome.first_input) == (5, "Question c")


def test_a_checkpoints_time_is_read_from_its_id(db):
    state = record(db, chain(), {"log": []})[-1]
    gap = time_of(state.config["configurable"]["checkpoint_id"]) - datetime.fromisoformat(state.created_at)
    assert (abs(gap.days + 0.5) < 1, time_of("not-a-uuid")) == (True, None)


def test_an_unknown_thread_is_named(db):
    record(db, chain(), {"log": []})
    with pytest.raises(LoopscopeError, match="has no thread 'nope'"):
        read(db, "nope").head()


@pytest.mark.parametrize(
    ("answers", "shown"),
    [
        ([], [("Name?", NOT_RECORDED, True)]),
        (["Ann"], [(NOT_RECORDED, "Ann", False), ("Age?", NOT_RECORDED, True)]),
        # LangGraph's saver has dropped the last answer.
        (["Ann", 30], [(NOT_RECORDED, "Ann", False), ("Age?", NOT_RECORDED, False)]),
    ],
)
def test_an_answer_in_another_programs_thread_is_never_put_under_the_wrong_question(db, answers, shown):
    graph = wired("START>q", q=lambda state: {"log": [interrupt("Name?"), interrupt("Age?")]}).compile()
    record(db, graph, {"log": []}, *(Command(resume=answer) for answer in answers))
    history = read(db)
    assert [(one.value, one.answer, one.waiting) for one in questions_at(history, history.order[1])] == shown
