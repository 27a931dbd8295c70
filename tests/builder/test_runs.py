"""What an edit does to the run that the page shows."""

import threading
import time
from dataclasses import replace

import pytest
from support.graph_designs import design, setter
from support.running import write_files
from support.tab import Tab

from loopscope.builder.changes import only_reaches_otherwise
from loopscope.builder.edits import EDIT
from loopscope.designs.designs import to_graph, to_loop
from loopscope.designs.graph.presets import GRAPH_PRESETS
from loopscope.sessions.registry import Registry
from loopscope.sources.own_runs import OwnRuns
from loopscope.web.address import workspace_at
from loopscope.web.builder import edit
from loopscope.web.launch import Launch
from loopscope.web.workspace import Workspace


@pytest.fixture
def space(tmp_path):
    space = Workspace(Registry(OwnRuns(tmp_path / "runs.sqlite")))
    space.replace(to_graph(GRAPH_PRESETS["Router"]))
    space.refresh()
    yield space
    space.registry.close_all()


def do(space, what, **fields):
    answer = edit(space, EDIT.validate_python({"do": what, **fields}))
    assert "refused" not in answer
    return answer["debugger"]


def test_breakpoints_stay_with_a_node_and_a_key_that_are_renamed(space):
    tab = Tab(space.registry, space.session)
    tab.send("breakpoint", kind="before", target="forecaster", when="topic == 'forecast'")
    tab.break_at("before", "tools", "forecaster")
    before = space.preferences.breakpoints
    do(space, "rename", node="forecaster", name="sky")
    do(space, "set", field="state.0.name", value="subject")
    points = [(one.label, one.when) for one in space.preferences.breakpoints]
    assert points == [("before sky", "subject == 'forecast'"), ("before sky › tools", None)]
    assert Tab(space.registry, space.session).press("continue")["reason"] == "breakpoint"
    do(space, "undo")
    do(space, "undo")
    assert space.preferences.breakpoints == before


def test_an_edit_starts_a_new_run_and_the_old_one_opens_with_its_design(space):
    old, design = space.session, space.editor.design
    Tab(space.registry, old).press("step")
    assert do(space, "select", part={"node": "classify"})["session"] == old.id
    assert do(space, "add", type="set", into={"node": "classify"})["session"] != old.id
    assert (space.session.info.stepped, space.run_before_edits) == (False, old.info.thread_id)
    edited = space.editor.design
    space.open_run(old.info.thread_id)
    assert space.editor.design == design
    do(space, "undo")
    assert space.editor.design == space.session.design == edited


@pytest.mark.parametrize("added", [{"into": {"node": "classify"}}, {}], ids=["finished", "unfinished"])
def test_a_reload_gives_the_same_design_and_history(space, added):
    link = do(space, "add", type="agent", **added)["link"]
    again = workspace_at(link, Launch(), space.registry)
    assert (again.is_editing, again.editor.design) == (True, space.editor.design)
    assert [one.text for one in again.editor.versions.past] == [
        one.text for one in space.editor.versions.past
    ]


@pytest.mark.parametrize(
    ("change", "has_failed", "is_kept"),
    [
        ({"timeout": 5, "base_url": "http://localhost:1"}, False, True),
        ({"model": "openai:b"}, True, True),
        ({"model": "openai:b"}, False, False),
        ({"model": "scripted"}, True, False),
        ({"timeout": 5, "prompt": "Hello"}, True, False),
    ],
)
def test_a_run_is_kept_only_if_its_models_are_reached_otherwise(change, has_failed, is_kept):
    def design(**more):
        user = {"model": "openai:a", **more}
        nodes = [{"name": "a", "type": "model", **user}, {"name": "b", "type": "agent", "loop": user}]
        return to_graph({"nodes": nodes})

    assert only_reaches_otherwise(design(), design(**change), has_failed=has_failed) == is_kept


@pytest.mark.parametrize(
    "change",
    [
        lambda space: do(space, "set", field="timeout", value="5"),
        lambda space: space.use_settings({"tags": ["a"]}, None),
    ],
    ids=["design", "settings"],
)
def test_a_change_to_a_paused_run_is_done_when_it_returns(space, monkeypatch, change):
    """The click that left the field is sent next, and is refused if the change is still to come."""
    space.replace(to_loop({"timeout": 9}))
    space.refresh()
    Tab(space.registry, space.session).press("step")
    run, loading = space.session.run, threading.Event()
    send, before = run.send, run.state

    def send_and_return_once_it_has_begun(command):
        def load():
            loading.set()
            time.sleep(0.2)
            return command.load()

        done = send(replace(command, load=load))
        assert loading.wait(20)
        return done

    with monkeypatch.context() as patch:
        patch.setattr(run, "send", send_and_return_once_it_has_begun)
        change(space)
    assert not run.state.busy
    assert run.state.revision > before.revision


def test_a_file_that_fails_is_imported_again_only_when_asked(space, tmp_path):
    log = tmp_path / "imports"
    write_files(tmp_path, {"own.py": f"open({str(log)!r}, 'a').write('x')\nraise ValueError('Not yet')"})
    do(space, "add", type="function", into={"node": "__start__"})
    shown = do(space, "set", field="nodes.0.function", value=f"{tmp_path}/own.py:step")["builder"]
    assert shown["can_retry"]
    assert "Not yet" in str([shown["problems"], shown["failure"]])
    imports = log.read_text()
    do(space, "select", part=None)
    assert log.read_text() == imports
    write_files(tmp_path, {"own.py": "def step(state): raise AssertionError"})
    do(space, "build")
    assert Tab(space.registry, space.session).step["next"] == ["function"]


def test_a_default_of_another_type_is_an_edit_though_it_is_equal(space):
    space.replace(design([setter("a")], state=[{"name": "n", "type": "list", "default": [1]}]))
    space.refresh()
    Tab(space.registry, space.session).press("continue")
    do(space, "set", field="state.0.default", value="[true]")
    assert space.session.design.state[0].default[0] is True
    assert not space.session.info.stepped
    do(space, "undo")
    assert space.session.design.state[0].default[0] is not True


def test_a_field_that_is_set_to_what_it_was_keeps_the_run(space):
    session, undone = space.session, len(space.editor.versions.past)
    do(space, "set", field="state.0.name", value=space.editor.design.state[0].name)
    assert (space.session, len(space.editor.versions.past)) == (session, undone)


def test_a_loop_that_is_too_deep_for_a_graph_is_not_extended(space):
    schema = {"type": "string"}
    for _ in range(11):
        schema = {"type": "object", "properties": {"inner": schema}}
    space.replace(to_loop({"structured_output": True, "response_schema": {"title": "Deep", **schema}}))
    space.attempt(space.extend)
    assert "levels deep" in space.warnings[0]
    assert not space.is_editing
