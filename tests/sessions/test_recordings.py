"""Save as a test, Check against this run, and a recording that is opened as a run."""

import json
import runpy
from pathlib import Path

import pytest
from support.projects import eventually
from support.small_graphs import wired
from support.tab import Tab

from loopscope.files.paths import EXAMPLES
from loopscope.model.errors import LoopscopeError
from loopscope.recordings import writer
from loopscope.sessions.registry import Registry
from loopscope.sessions.saved_tests import recording_of
from loopscope.sessions.session import Preferences
from loopscope.sources.own_runs import OwnRuns
from loopscope.targets.inputs import parse_input
from loopscope.targets.loader import load

AGENT = """
    import os, time
    from pathlib import Path
    from typing_extensions import TypedDict
    from langchain_core.language_models import FakeListChatModel
    from langgraph.graph import START, StateGraph

    Path("imported").touch()
    KEY = os.environ["SHOP_API_KEY"]

    class State(TypedDict, total=False):
        n: int
        said: str

    def add(state):
        while Path("slow").exists():
            Path("waiting").touch()
            time.sleep(0.01)
        return {"n": state["n"] + 1}

    def ask(state):
        return {"said": FakeListChatModel(responses=[KEY[-4:]]).invoke("Say it").content}

    graph = StateGraph(State).add_sequence([add, ask]).add_edge(START, "add").compile()
"""


@pytest.fixture
def ran(registry, project):
    """A finished run of a project that needs a key to be imported."""
    project({"agent.py": AGENT, ".env": "SHOP_API_KEY=a-key-that-ends-in-real"})
    session = registry.start(registry.loader.target("agent.py:graph"), Preferences(), {"n": 1}, {}, None)
    tab = Tab(registry, session)
    tab.press("continue")
    return tab


def edit(old, new):
    Path("agent.py").write_text(Path("agent.py").read_text().replace(old, new))


def checked(tab, again=False, settled=True):
    result = tab.send("check", at=None if again else tab.step["id"])
    return Tab(tab.registry, tab.registry.viewers_of(result["value"]).session, settled=settled)


def verdict(tab):
    return [tab.state["check"][part] for part in ("status", "expected", "got")]


def file_of(session, path):
    return writer.file_of(recording_of(session, session.history.head().id), path).decode()


def test_a_check_finds_each_edit_passes_breakpoints_and_can_be_stopped(ran):
    ran.break_at("before", "ask")
    same = checked(ran)
    assert verdict(same) == ["same", "", ""]
    assert same.state["breakpoints"] == ran.state["breakpoints"]

    Path("slow").touch()
    stopped = checked(same, again=True, settled=False)
    eventually(Path("waiting").exists)
    assert "check is still going" in stopped.send("breakpoint", kind="after", target="add")["error"]
    stopped.send("cancel")
    Path("slow").unlink()
    stopped.settle()
    assert (stopped.state["check"]["status"], stopped.state["check"]["against"]) == (
        "stopped",
        ran.viewers.session.info.thread_id,
    )

    edit("+ 1", "+ 10")
    first = checked(ran)
    assert verdict(first) == ["differs", "2", "11"]
    assert first.steps[first.state["check"]["at"]]["ran"] == ["add"]
    edit("+ 10", "+ (")
    assert "SyntaxError" in first.send("check", at=None)["error"]
    edit("+ (", "+ 1")
    edit("Say it", "Say it all")
    second = checked(first, again=True)
    assert "ask (model_input)" in second.state["check"]["headline"]
    assert second.press("continue")["reason"] == "finished"
    assert second.value(second.step["values"]["said"]["item"]) == "real"


@pytest.mark.slow
def test_an_upload_imports_nothing_unasked_and_is_checked_without_its_key(ran, registry, tmp_path):
    text = file_of(ran.viewers.session, tmp_path / "deep" / "down" / "x.json")
    assert "a-key-that" not in text
    Path("imported").unlink()
    Path(".env").unlink()
    edit("Say it", "Say it all")
    opened = Tab(registry, registry.open_recording(text, Path("x.json"), tmp_path))
    assert (opened.state["recording"], opened.state["drivable"]) == ("x.json", False)
    assert "import and run agent.py:graph" in opened.send("check", at=opened.step["id"])["error"]
    assert not Path("imported").exists()

    session = registry.trust(opened.viewers.session, tmp_path, "agent.py:graph")
    assert registry.open_recording(text, Path("x.json"), tmp_path) is session
    check = checked(Tab(registry, session))
    assert (check.state["check"]["status"], check.state["check"]["keys"]) == ("differs", ["SHOP_API_KEY"])
    worker = check.viewers.session.target.graph.driver
    asked = check.press("continue")
    assert (asked["code"], "its globals and a store of its own" in asked["error"]) == ("new_worker", True)
    assert check.viewers.session.target.graph.driver is worker and worker.is_alive
    check.send("agree to new worker")
    assert "needs a key. The check had a stand-in for SHOP_API_KEY" in check.press("continue")["error"]
    Path(".env").write_text("SHOP_API_KEY=another-key-ending-in-mine")
    check.send("agree to new worker")
    assert check.press("continue")["reason"] == "finished"
    assert check.value(check.step["values"]["said"]["item"]) == "mine"


def test_a_saved_test_passes_and_replaces_nothing_unasked(registry, begin, project):
    tab = Tab(registry, begin())
    assert "nothing to check" in tab.send("check", at=tab.step["id"])["error"]
    tab.press("continue")
    at = tab.step["id"]
    for name in ("", "../up", "a b", 'x"); import os #', "é", "x" * 300):
        assert "digits and underscores" in tab.send("save test", at=at, name=name)["error"]
    project({"tests/test_sum.py": "mine"})
    plan = tab.send("plan test", at=at, name="sum")["value"]
    assert (plan["existing"], plan["warnings"]) == (["tests/test_sum.py"], [])
    assert "already" in tab.send("save test", at=at, name="sum")["error"]
    assert [path.name for path in Path("tests").iterdir()] == ["test_sum.py"]
    assert tab.send("save test", at=at, name="sum", replacing=plan["existing"]) == {"value": None}
    runpy.run_path("tests/test_sum.py")["test_sum"]()
    assert verdict(checked(tab))[0] == "same"


def test_a_test_warns_of_an_error_and_of_a_graph_that_it_cannot_name(registry, begin, project):
    tab = Tab(registry, begin(load(f"{EXAMPLES}:fault_routing"), {"ticket": "An invoice"}))
    tab.press("continue")
    plan = tab.send("plan test", at=tab.step["id"])["value"]
    assert "graph=graph" in plan["source"]
    assert "cannot name it" in plan["warnings"][0]
    assert "expects that error: InvalidUpdateError" in plan["warnings"][1]


def seen(tab):
    """What the page shows of each step, in a form that does not depend on ids or on the order of items."""

    def items(ranges):
        return [tab.items[number] for start, end in ranges for number in range(start, end)]

    def messages(ranges):
        return [json.dumps({**one, "id": None, "raw": None}, sort_keys=True) for one in items(ranges)]

    def value(one):
        if "messages" in one:
            return len(messages(one["messages"]))
        return tab.whole(one)

    def step(one):
        failure = one["failure"] and tab.value(one["failure"])
        return {
            **{name: one[name] for name in ("path", "number", "ran", "next", "status", "sends", "scope")},
            # A recording does not say that a lone task led to a join that still waits.
            "edges": sorted(edge for edge in one["edges"] if edge[1] in one["next"]),
            "values": {key: value(part) for key, part in one["values"].items()},
            "calls": [(call["node"], call["model"], len(items(call["input"]))) for call in one["calls"]],
            "questions": [
                [None if asked[part] is None else tab.value(asked[part]) for part in ("value", "answer")]
                for asked in one["questions"]
            ],
            "failure": failure and (failure["kind"], failure["message"]),
            "findings": sorted(found["value"]["code"] for found in items(one["findings"])),
        }

    return sorted(map(step, tab.steps.values()), key=lambda one: json.dumps(one, sort_keys=True))


@pytest.mark.slow
def test_each_example_opens_from_its_recording_as_it_ran_also_after_a_restart(registry, tmp_path):
    expected = {}
    for name in json.loads((EXAMPLES / "langgraph.json").read_text())["graphs"]:
        target = registry.loader.target(f"{EXAMPLES}:{name}")
        input = parse_input(target, (EXAMPLES / "inputs" / f"{name}.json").read_text())
        tab = Tab(registry, registry.start(target, Preferences(), input, {}, None))
        if tab.press("continue")["reason"] == "interrupt":
            tab.answer(0, "yes", confirmed=True)
            tab.press("continue")
        path = tmp_path / f"{name}.json"
        opened = registry.open_recording(file_of(tab.viewers.session, path), path, trusted=True)
        expected[opened.info.thread_id] = seen(tab)
        assert verdict(checked(Tab(registry, opened)))[0] == "same", name
    later = Registry(OwnRuns(tmp_path / "runs.sqlite"), registry.loader.workers)
    for thread_id, steps in expected.items():
        session = later.open(thread_id, Preferences())
        assert seen(Tab(later, session)) == steps, session.source.file
    later.close_all()


def test_a_join_that_waits_is_no_unknown_node_in_a_recording(registry, begin, tmp_path):
    session, path = begin(wired("START>a START>b>c a+c>d").compile(), {"log": []}), tmp_path / "x.json"
    Tab(registry, session).press("continue")
    opened = Tab(registry, registry.open_recording(file_of(session, path), path, trusted=True))
    assert [step["findings"] for step in opened.steps.values()] == [[]] * 4


def test_a_damaged_file_is_refused_and_leaves_no_run(registry, begin, tmp_path):
    session = begin()
    Tab(registry, session).press("continue")
    text = file_of(session, tmp_path / "x.json")
    with pytest.raises(LoopscopeError, match="cut off"):
        registry.open_recording(text[:-100], tmp_path / "x.json")
    assert registry.runs.database.query("SELECT COUNT(*) FROM loopscope_summaries", []) == [(1,)]
