"""Threads of a real `langgraph dev`, as they are listed and opened."""

import json
from contextlib import suppress

import pytest
from support import served_graphs
from support.fake_model import ask
from support.foreign import record
from support.projects import eventually
from support.running import cli

from loopscope import LoopscopeError
from loopscope.analysis.findings import Findings
from loopscope.diagram.topology import topology
from loopscope.diagram.trail import observed_in
from loopscope.history.questions import NOT_RECORDED, questions_at
from loopscope.history.status import status_of
from loopscope.mcp.answers import Answers
from loopscope.model.summary import RunFilter
from loopscope.queries.run_list import page_of
from loopscope.queries.runs import Runs, runs_at
from loopscope.queries.tree import rows_of
from loopscope.sessions.registry import Registry
from loopscope.sessions.saved_tests import plan_test
from loopscope.sessions.session import Preferences
from loopscope.sessions.share import run_json
from loopscope.sources.agent_server import history as history_module
from loopscope.sources.agent_server.server import AgentServer
from loopscope.sources.histories import call_tree_of
from loopscope.sources.own_runs import OwnRuns
from loopscope.values.messages import signature

LOG = {"log": [], "value": 2}


def opened(where, name="last"):
    with runs_at(getattr(where, "url", where)) as runs:
        return runs.history(name)


def lines(*words):
    result = cli(*words, "--json")
    assert result.status == 0, result.err
    return list(map(json.loads, result.out.splitlines()))


def told(history):
    """All that both a database and a server know of each step."""
    steps = []
    for step in filter(history.is_shown, history.order):
        state, status = history.snapshot(step), status_of(history, step)
        values = {
            **state.values,
            **{key: list(map(signature, one)) for key, one in state.message_lists.items()},
        }
        asked = [one.value for one in status.interrupts]
        values = {key: value for key, value in values.items() if value != []}  # a reducer's default
        steps.append((step.path, step.number, history.ran(step), state.next, values, status.reason, asked))
    findings = [(one.code, one.step) for one in Findings(history).at(history.head())]
    return sorted(steps, key=lambda step: step[:2]), observed_in(history), findings


@pytest.mark.parametrize(
    "name",
    [
        *("calculator", "finished", "forgetful", "rewriting"),
        *("doubling", "remembering", "twice_nested", "calling", "asking_inside", "failing_inside"),
        *("joining", "deferring", "jumping", "fanning", "asking_at_a_join", "never_joining"),
    ],
)
def test_a_thread_reads_as_the_same_run_does_from_its_checkpoints(agent_server, tmp_path, name):
    graph = served_graphs.named(name)
    given = ask() if "messages" in graph.channels else LOG
    agent_server.thread(name, given)
    with suppress(ValueError):
        record(db := str(tmp_path / "theirs.sqlite"), graph, given)
    (steps, edges, findings), (their_steps, their_edges, their_findings) = map(
        told, (opened(agent_server), opened(db))
    )
    assert (steps, findings) == (their_steps, their_findings)
    assert bool(findings) == (name in ("forgetful", "never_joining"))
    assert all(set(edges[scope]) <= set(their_edges[scope]) for scope in edges)


def test_a_thread_of_over_a_thousand_steps_is_read_whole(agent_server):
    agent_server.thread("counting", {"n": 0, "until": 1010}, config={"recursion_limit": 2000})
    history = opened(agent_server)
    assert [history.snapshot(step).values["n"] for step in history.order[1:]] == list(range(1011))
    assert "not in 1,008 other tasks" in history.limits


def test_in_a_long_thread_one_slow_task_reveals_every_undeclared_subgraph_of_its_node(agent_server):
    agent_server.thread("consulting", {"n": 0, "until": 70})
    history = opened(agent_server)
    assert sorted({history.owner(one).number for one in history.order if one.namespace}) == [10, 35, 60]
    inner = next(one for one in history.order if one.namespace and one.number == 0)
    assert history.next(inner) == ("(unknown node)",)
    assert "the graph inside add" in history.limits
    assert "other tasks" not in history.limits


def test_the_servers_graph_is_drawn_without_the_edge_that_it_makes_up_for_a_router(agent_server):
    def edges(graph, given):
        history = opened(agent_server, agent_server.thread(graph, given, interrupt_before="*"))
        return {(one.source, one.target, one.kind) for one in topology(history.drawn_shape).edges}

    assert edges("counting", {"n": 0, "until": 2}) == {("__start__", "add", "fixed")}
    assert edges("calculator", ask()) == {
        ("__start__", "agent", "fixed"),
        ("agent", "tools", "conditional"),
        ("agent", "__end__", "conditional"),
        ("tools", "agent", "fixed"),
    }


def test_an_answered_question_is_kept_and_its_answer_is_unknown(agent_server):
    id = agent_server.thread("asking", LOG)
    agent_server.run(id, "asking", command={"resume": "yes"})
    history = opened(agent_server)
    [question] = questions_at(history, history.parent(history.head()))
    assert (question.value, question.answer, question.waiting) == ("Sure?", NOT_RECORDED, False)


def test_a_failure_outside_any_task_is_shown_in_the_last_turn_and_in_an_earlier_one(agent_server):
    id = agent_server.thread("counting", {"n": 0, "until": 9}, config={"recursion_limit": 3})
    *_, row = spans = lines("show", id, "--db", agent_server.url)
    assert (row["status"], row["faulty"]) == ("error", True)
    assert spans[0]["error"].startswith("GraphRecursionError: Recursion limit of 3")
    agent_server.run(id, "counting", {"n": 0, "until": 1})
    *spans, row = lines("show", "last", "--db", agent_server.url)
    turns = [(one["status"], one["error"]) for one in spans if one["kind"] == "turn"]
    assert (row["status"], row["faulty"], turns[1]) == ("ok", True, ("ok", None))
    assert turns[0] == (
        "error",
        "The server says that this run ended with the status error, and has not kept the cause.",
    )


def test_a_running_thread_is_followed_to_its_end(agent_server, tmp_path, monkeypatch):
    monkeypatch.setattr(history_module, "_BUSY_SECONDS", 0.05)
    id, gate = agent_server.client.threads.create()["thread_id"], tmp_path / "go"
    agent_server.client.runs.create(id, "waiting", input={"log": [str(gate)]})
    history = opened(agent_server, id)

    def nodes():
        history.refresh()
        rows = rows_of(call_tree_of(history, None, Findings(history))) if history.order else []
        return [(row.span.name, row.status) for row in rows if row.span.kind == "node"]

    try:
        eventually(lambda: nodes() == [("a", "ok"), ("wait", "running")])
        assert [row["thread_id"] for row in lines("inspect", agent_server.url, "--status", "running")] == [id]
    finally:
        gate.touch()
    eventually(lambda: nodes() == [("a", "ok"), ("wait", "ok"), ("b", "ok")] and not history.is_running)
    assert told(history) == told(opened(agent_server, id))


def test_a_cancelled_run_is_cut_off_and_faulty_and_a_pause_before_a_node_waits(agent_server, tmp_path):
    client, url, given = agent_server.client, agent_server.url, {"log": [str(tmp_path / "never")]}
    id = client.threads.create()["thread_id"]
    run = client.runs.create(id, "waiting", input=given)
    paused = agent_server.thread("waiting", given, interrupt_before=["wait"])
    eventually(lambda: client.threads.get_state(id)["next"] == ["wait"])
    client.runs.cancel(id, run["run_id"], wait=True)
    eventually(lambda: client.threads.get(id)["status"] == "interrupted")

    def listed(*options):
        return [(row["thread_id"], row["status"]) for row in lines("inspect", url, *options)]

    def shown():
        *spans, row = lines("show", id, "--db", url)
        return [one["status"] for one in spans if one["kind"] == "turn"], row["status"], row["faulty"]

    assert listed("--status", "cut_off") == listed("--faulty") == [(id, "cut_off")]
    assert listed("--status", "waiting") == [(paused, "waiting")]
    assert shown() == (["cut_off"], "cut_off", True)
    agent_server.run(id, "waiting", given, interrupt_before=["wait"])
    assert shown() == (["cut_off", "waiting"], "waiting", True)


def test_threads_are_listed_by_status_and_metadata_a_page_at_a_time(agent_server):
    client, url = agent_server.client, agent_server.url
    empty = [client.threads.create(metadata={"n": n, "team": "red one"})["thread_id"] for n in range(110)]
    sound = agent_server.thread("calculator", ask(), metadata={"team": "blue", "user": "42"})
    failed = agent_server.thread("failed", LOG, metadata={"team": "blue"})
    faulty = agent_server.thread("forgetful", ask())

    def ids(*options):
        return [row["thread_id"] for row in lines("inspect", url, *options)]

    assert ids() == [faulty, failed, sound, *empty[::-1]]
    assert ids("--status", "ok") == [faulty, sound]
    assert ids("--search", "team=blue") == [failed, sound]
    assert ids("--search", "team=blue", "--status", "error") == [failed]
    assert (ids("--search", "user=42"), ids("--search", "n=7 team='red one'")) == ([sound], [empty[7]])
    assert ids("--search", empty[3][-9:]) == ids("--search", empty[3]) == [empty[3]]
    with runs_at(url) as runs:
        first, last = (page_of({"": runs}, RunFilter(), number) for number in (0, 2))
        assert (first.total, first.has_more, "failed" in first.graphs) == (113, True, True)
        assert [row.id for row in last.rows] == empty[12::-1]
        assert [(row.state, row.answer) for row in first.rows[2:4]] == [
            ("finished", "It is 42"),
            ("unknown", None),
        ]
    assert "has no steps yet" in cli("inspect", url, "--thread", empty[0]).err


def test_faulty_has_the_findings_of_the_newest_threads_and_every_failure(agent_server, monkeypatch):
    monkeypatch.setattr("loopscope.sources.agent_server.source._MOST_READ", 2)
    names = ("failed", "forgetful", "calculator", "forgetful")
    ids = [agent_server.thread(name, LOG if name == "failed" else ask()) for name in names]
    assert [row["thread_id"] for row in lines("inspect", agent_server.url, "--faulty")] == [ids[3], ids[0]]


def test_faulty_reads_a_thread_again_only_once_it_has_changed(agent_server, monkeypatch):
    id, server, asked = agent_server.thread("forgetful", ask()), AgentServer(agent_server.url), []
    states = server.states
    monkeypatch.setattr(server, "states", lambda *given, **more: asked.append(1) or states(*given, **more))

    def listed():
        asked.clear()
        [row] = page_of({"": Runs.in_database(server)}, RunFilter(faulty=True)).rows
        return row.turns, bool(asked)

    assert (listed(), listed()) == ((1, True), (1, False))
    agent_server.run(id, "forgetful", ask())
    assert listed() == (2, True)


def test_a_text_is_followed_as_it_is_through_the_same_runs_checkpoints(agent_server, tmp_path):
    agent_server.thread("finished", ask())
    record(db := str(tmp_path / "theirs.sqlite"), served_graphs.finished, ask())
    events, theirs = (lines("follow", "last", "42", "--db", where) for where in (agent_server.url, db))
    assert events == theirs
    assert (events[0]["event"], events[0]["node"]) == ("origin", "tools")


def test_a_coding_agent_lists_shows_and_compares_a_servers_threads(agent_server):
    first, second = (agent_server.thread("calculator", ask(text)) for text in ("Six sevens?", "Well?"))
    answers = Answers(agent_server.url)
    assert "answer: It is 42" in answers.list_runs("graph_id=calculator")
    assert "step 2 tools" in answers.show_run()
    assert "Six sevens?" in answers.show_span(first, 1)
    assert "Well?" in answers.compare(first, second)


def test_reading_changes_no_thread_and_no_item_of_the_store(agent_server, tmp_path):
    client, url, id = agent_server.client, agent_server.url, agent_server.thread("asking_inside", LOG)
    for n in range(101):
        client.store.put_item(["notes", "ada"], f"{n:03}", {"n": n})

    def everything():
        items = client.store.search_items([], limit=200)
        return client.threads.search(), client.threads.get_history(id), client.runs.list(id), items

    before, server = everything(), AgentServer(url)
    first, second = server.store(0), server.store(100)
    assert [(len(page.items), page.has_more) for page in (first, second)] == [(100, True), (1, False)]
    assert {item["value"]["n"] for item in first.items + second.items} == set(range(101))
    for words in (
        ("inspect", url, "--faulty"),
        ("inspect", url, "--thread", id),
        ("show", id[:30], "--db", url),
    ):
        assert cli(*words).status == 0
    for words in (
        ("delete", id),
        ("record", id, "-o", tmp_path / "a.json"),
        ("record", id, "-o", tmp_path / "a.db"),
    ):
        assert cli(*words, "--db", url).status == 2
    assert everything() == before
    assert list(tmp_path.iterdir()) == []


def test_an_open_thread_can_be_shared_and_says_when_the_server_has_dropped_it(agent_server, monkeypatch):
    monkeypatch.setattr(history_module, "_IDLE_SECONDS", 0)
    id, registry = agent_server.thread("finished", ask()), Registry(OwnRuns())
    try:
        session = registry.inspect(AgentServer(agent_server.url), id, Preferences())
        shared = run_json(session).decode()
        assert ("Expert: It is 42" in shared, agent_server.url in shared) == (True, False)
        with pytest.raises(LoopscopeError, match="choose Copy to my runs"):
            plan_test(session, session.history.head().id, None)
        agent_server.client.threads.delete(id)
        with pytest.raises(LoopscopeError, match="no longer on the server"):
            session.refresh().result()
    finally:
        registry.close_all()


def test_a_wrong_id_and_a_wrong_path_are_told_apart(agent_server):
    id = "00000000-0000-0000-0000-000000000000"
    assert "has no thread or run" in cli("show", id, "--db", agent_server.url).err
    assert "Check that the URL is the API's own" in cli("show", id, "--db", f"{agent_server.url}/studio").err
