"""Agents built with deepagents and langgraph-supervisor."""

import pytest
from support.agent_packages import deep_agent, supervisor
from support.fake_model import ask
from support.foreign import read, record
from support.loaded import copy_into, shape_of
from support.small_graphs import run_to, texts, walk

from loopscope import Debugger
from loopscope.analysis.findings import Findings
from loopscope.stores.locations import open_database
from loopscope.values.messages import signature

both = pytest.mark.parametrize("build", [deep_agent, supervisor])


def test_a_supervisors_edges_and_children_are_found():
    shape = shape_of(supervisor())
    assert {(edge.source, edge.target) for edge in shape.edges} == {
        ("__start__", "supervisor"),
        *(("supervisor", target) for target in ("maths", "poet", "__end__")),
        *((source, "supervisor") for source in ("maths", "poet")),
    }
    assert {node: [child.name for child in shape.children(node)] for node in shape.nodes} == {
        node: [node] for node in ("supervisor", "maths", "poet")
    }


def test_a_deep_agents_edges_and_children_are_found():
    shape = shape_of(deep_agent())
    assert shape.declares("model", "tools")
    assert shape.declares("tools", "model")
    assert [edge for edge in shape.edges if edge.kind == "unknown"] == []
    children = [(path, inner.name) for path, inner in shape.walk() if path]
    assert sorted(children) == [(("tools",), "general-purpose"), (("tools",), "maths")]


def test_a_deep_agent_given_plain_text_reads_back_with_no_made_up_ids(db):
    record(db, deep_agent(), {"messages": ["go"]})
    history = read(db)
    firsts = [history.snapshot(step).messages[0] for step in history.branch(history.head())[1:]]
    assert {message.text for message in firsts} == {"go"}
    assert len({message.id for message in firsts} - {None}) <= 1


@both
@pytest.mark.parametrize("command", ["run", "step_into"])
def test_a_stepped_run_equals_a_plain_one_and_has_no_findings(build, command):
    def said(values):
        return list(map(signature, values["messages"]))

    with Debugger(build()) as d:
        d.start(ask())
        stops = walk(getattr(d, command))
        assert said(stops[-1].values) == said(build().invoke(ask()))
        assert [d.goto(stop.checkpoint_id) and d.findings() for stop in stops] == [[]] * len(stops)


@pytest.mark.parametrize(("build", "path"), [(deep_agent, ("tools",)), (supervisor, ("maths",))])
def test_a_sub_agent_can_be_entered_and_edited(build, path, db):
    with Debugger(build(), db) as d:
        d.start(ask())
        while (stop := run_to(d, "tools")).path != path:
            pass
        reply = stop.values["messages"][-1]
        d.edit_message(reply.id, tool_args={reply.tool_calls[0]["id"]: {"a": 2, "b": 3}})
        assert texts(d.step())[-1] == "6"
        assert d.step_out().path == ()
        assert "It is 6" in texts(d.run())


@both
def test_a_run_can_be_forked_at_every_step(build):
    with Debugger(build()) as d:
        *stops, end = [d.start(ask()), *walk(d.step)]
        for stop in stops:
            question = d.goto(stop.checkpoint_id).values["messages"][0]
            assert d.edit_message(question.id, "Changed").next == stop.next
            assert texts(d.run()) == ["Changed", *texts(end)[1:]]
        assert texts(d.open(end.thread_id) and d.goto(end.checkpoint_id)) == texts(end)


@both
def test_a_thread_is_read_back_without_its_code(build, db):
    states = record(db, build(), ask(), ask("Again"))
    history = read(db)
    shown = [history.snapshot(step).messages for step in history.branch(history.head())]
    assert shown == [state.values.get("messages", []) for state in states]
    inside = [history.snapshot(step).messages for step in history.order if step.path]
    assert "42" in [messages[-1].text for messages in inside if messages]
    assert [Findings(history).at(step) for step in history.order] == [[]] * len(history.order)


def test_a_deep_agents_files_are_read_back_without_its_code(db):
    states = record(db, deep_agent(), ask())
    history = read(db)
    assert "/plan.txt" in states[-1].values["files"]
    assert "/plan.txt" in str(history.snapshot(history.head()).values["files"])


@both
def test_a_thread_can_be_copied_and_given_another_turn(build, db, tmp_path):
    states = record(db, build(), ask())
    copy_into(open_database(tmp_path / "mine.sqlite"), read(db))
    with Debugger(build(), tmp_path / "mine.sqlite") as d:
        assert d.open("copy").values["messages"] == states[-1].values["messages"]
        d.send(ask("Again"))
        assert len(texts(d.run())) == 2 * len(states[-1].values["messages"])
