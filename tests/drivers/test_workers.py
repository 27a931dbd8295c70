"""A run whose worker crashes, sticks, idles or is replaced, as a tab sees it."""

import json
import os
import signal
import sys

import pytest
from support.projects import RISKY, eventually, is_running, noted, risky_project
from support.running import counter_source
from support.tab import Tab

from loopscope.debugger.commands import Release
from loopscope.drivers import workers
from loopscope.model.errors import LoopscopeError, WorkerGone
from loopscope.sessions.registry import Registry
from loopscope.sessions.session import Preferences
from loopscope.sessions.share import run_json
from loopscope.sources.own_runs import OwnRuns
from loopscope.targets.loader import Loader

KEPT = [{"tries": 2}, {"items": 3}]


@pytest.fixture
def registry(home):
    registry = Registry(OwnRuns(home / "runs.sqlite"))
    yield registry
    registry.close_all()


@pytest.fixture
def open_tab(registry):
    def open_tab(target="agent.py:graph", input=None, context=None):
        loaded = registry.loader.target(target)
        return Tab(registry, registry.start(loaded, Preferences(), input or {"n": 0}, {}, context))

    return open_tab


def value(tab, key):
    return tab.viewers.session.history.snapshot(tab.viewers.session.here).values[key]


def failure(tab):
    return tab.value(tab.step["failure"])


def names(folder):
    return [name for name, _ in noted(folder)]


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("mode", "how", "output"),
    [
        ("segfault", "was killed by SIGSEGV", "in risky"),
        ("exit", "exited with status 7", "about to try"),
        ("kill", "was killed by SIGKILL", "about to try"),
    ],
)
def test_a_crash_is_a_failure_at_its_node_that_can_be_retried(project, open_tab, mode, how, output):
    folder = project(risky_project(mode))
    tab = open_tab()
    assert tab.press("continue")["reason"] == "error"
    assert (failure(tab)["kind"], failure(tab)["nodes"], value(tab, "n")) == ("WorkerCrashed", ["risky"], 1)
    assert f"{how} while it ran risky" in failure(tab)["message"]
    assert output in failure(tab)["message"]
    assert tab.press("continue")["reason"] == "error"  # only Retry runs it again
    assert tab.move("retry")["reason"] == "error"
    project({"mode": ""})
    tab.move("retry")
    assert "Lost with the last worker" not in tab.state["notice"]  # it was said at the first retry
    assert (tab.press("continue")["reason"], value(tab, "n")) == ("finished", 11)
    assert names(folder) == ["first", "risky", "risky", "risky", "last"]


def test_what_a_crash_took_with_it_is_said(project, open_tab):
    project(risky_project("exit"))
    tab = open_tab()
    tab.press("continue")
    project({"mode": ""})
    tab.move("retry")
    assert (
        "Lost with the last worker: what the store held; the untracked value scratch." in tab.state["notice"]
    )
    tab.press("continue")
    assert value(tab, "seen") == [None, None]


def test_a_crash_inside_a_subgraph_keeps_its_steps(project, open_tab):
    outer = "from agent import *\nouter = StateGraph(State).add_node('sub', graph).add_edge(START, 'sub')"
    folder = project({**risky_project("exit"), "outer.py": outer})
    tab = open_tab("outer.py:outer")
    tab.press("continue")
    assert (failure(tab)["nodes"], "sub › risky" in failure(tab)["message"]) == (["sub"], True)
    project({"mode": ""})
    assert (tab.move("retry")["reason"], value(tab, "n")) == ("finished", 11)
    assert names(folder) == ["first", "risky", "risky", "last"]


def test_a_worker_that_is_killed_during_a_pause_fails_nothing(project, open_tab):
    folder = project(risky_project())
    tab = open_tab()
    tab.press("step")
    os.kill(noted(folder)[0][1], signal.SIGKILL)
    tab.until(lambda: not tab.state["paused"])
    assert (tab.step["status"], tab.press("continue")["reason"]) == ("step", "finished")
    assert names(folder) == ["first", "risky", "last"]


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["sleep", "spin"])
def test_a_stuck_node_is_stopped_by_ending_its_worker(project, open_tab, mode):
    folder = project(risky_project(mode))
    tab = open_tab()
    tab.exchange([moving := tab.numbered(tab.control("continue"))])
    eventually(lambda: "risky" in names(folder))
    tab.send("cancel")
    tab.until(lambda: tab.state["cancelling"] and tab.state["running"])
    assert tab.send("end worker") == {"value": None}
    assert tab.result_of(moving)["value"]["reason"] == "error"
    assert (failure(tab)["kind"], failure(tab)["nodes"]) == ("WorkerEnded", ["risky"])
    assert not is_running(noted(folder)[0][1])
    project({"mode": ""})
    tab.move("retry")
    assert ("Lost with" in tab.state["notice"]) == (mode == "spin")  # which cannot hand anything over
    tab.press("continue")
    assert value(tab, "seen") == (KEPT if mode == "sleep" else [None, None])


def test_an_idle_run_keeps_its_worker_and_goes_on_without_it_with_all_that_can_be_handed_over(
    project, open_tab, registry, monkeypatch
):
    folder = project(risky_project())
    tab = open_tab()
    tab.press("step")
    tab.send("breakpoint", kind="before", target="last", when="scratch['tries'] == 2")
    monkeypatch.setattr(workers, "_SPARE_SECONDS", -1)
    registry.tidy()
    assert is_running(noted(folder)[0][1])  # it holds a stream
    tab.viewers.session.run.do(Release())
    registry.tidy()
    assert is_running(noted(folder)[0][1])
    registry.loader.workers.tidy(in_use=[])  # as when its page was closed, and may be opened again
    assert is_running(noted(folder)[0][1])
    tab.viewers.session.target.graph.driver.end()
    assert tab.press("continue")["note"] == "Breakpoint before last, when scratch['tries'] == 2"
    assert "It starts without what your code kept in memory" in tab.state["notice"]
    tab.press("continue")
    assert (value(tab, "seen"), tab.state["notice"], names(folder)) == (KEPT, "", ["first", "risky", "last"])


@pytest.mark.slow
def test_reload_reads_a_module_that_a_node_imported_and_keeps_the_store(project, open_tab, registry):
    folder = project(risky_project(size="1 / 0"))
    tab = open_tab()
    tab.press("continue")
    project({"step_size.py": "def size(): return 1 + 4"})  # as long as before, and within the same second
    tab.until(lambda: tab.state["changed"] == ["step_size.py"])
    tab.move("retry")
    assert "1 / 0" in failure(tab)["frames"][-1]["code"]  # the code that ran
    tab.move("reload")
    assert (tab.state["changed"], "Lost" in tab.state["notice"]) == ([], False)
    tab.move("retry")
    tab.press("continue")
    assert (value(tab, "n"), value(tab, "seen")) == (6, KEPT)
    old, new = noted(folder)[0][1], noted(folder)[-1][1]
    eventually(lambda: registry.tidy() or not is_running(old))
    assert is_running(new)


@pytest.mark.slow
def test_a_failed_reload_keeps_the_old_worker(project, open_tab):
    folder = project(risky_project())
    tab = open_tab()
    tab.press("step")
    for broken, cause in (("oops(", "agent.py, line 1"), ("import os; os._exit(3)", "exited with status 3")):
        project({"agent.py": broken})
        assert cause in tab.move("reload")["error"]
    tab.press("continue")
    assert (value(tab, "seen"), len({pid for _, pid in noted(folder)})) == (KEPT, 1)


@pytest.mark.matrix
@pytest.mark.parametrize("live", ["object()", "__import__('collections').Counter()"])
def test_a_reload_says_which_live_objects_it_lost(project, open_tab, live):
    source = RISKY.replace('{"tries": 2}', live).replace('{"items": 3}', '{"items": print}')
    project({**risky_project(), "agent.py": source})
    tab = open_tab()
    tab.press("step")
    tab.move("reload")
    assert "the store's item shop/cart; the untracked value scratch" in tab.state["notice"]


def test_two_projects_never_share_modules_or_variables(project, open_tab):
    for name, size in (("a", "1"), ("b", "100")):
        source = "import os\n" + counter_source(
            "__import__('helper').SIZE + len(os.environ.get('ONLY_A', ''))"
        )
        config = {"graphs": {"g": "agent.py:graph"}, "env": {"ONLY_A": "xx"} if name == "a" else {}}
        files = {"agent.py": source, "helper.py": f"SIZE = {size}", "langgraph.json": json.dumps(config)}
        project({f"{name}/{file}": text for file, text in files.items()})
    tabs = [open_tab("a"), open_tab("b")]
    for tab in [*tabs, *tabs]:
        tab.press("step")
    assert [value(tab, "n") for tab in tabs] == [3, 100]
    assert "ONLY_A" not in os.environ


TYPED = """
    import enum, os
    from dataclasses import dataclass, field
    from pydantic import BaseModel
    from typing_extensions import TypedDict
    from langgraph.graph import START, StateGraph

    open(f"imported-by-{os.getpid()}", "w").close()

    class Size(enum.Enum):
        S, L = "s", "l"

    class Order(BaseModel):
        count: int
        def doubled(self): return self.count * 2

    @dataclass
    class Context:
        size: Size = Size.S

    class State(TypedDict, total=False):
        n: int
        order: Order
        said: str

    def make(state): return {"order": Order(count=1)}
    def use(state, runtime):
        key = os.environ["SHOP_API_KEY"]
        return {"said": f"{state['order'].doubled()} {runtime.context.size.name} {key}"}

    graph = StateGraph(State, Context).add_sequence([make, use]).add_edge(START, "make").compile()
"""


def test_the_users_types_work_and_are_never_imported_by_the_host(project, open_tab, registry, monkeypatch):
    folder = project({"typed_agent.py": TYPED, ".env": "SHOP_API_KEY=k3y-0f-the-pr0ject"})
    large = registry.loader.target("typed_agent.py:graph").schemas.context[0].choices[1]
    tab = open_tab("typed_agent.py:graph", context={"size": large})
    tab.press("step")
    edit = {"kind": "state", "key": "order"}
    assert "not a valid Order" in tab.move("fork", change={**edit, "text": '{"count": "x"}'})["error"]
    tab.move("fork", change={**edit, "text": '{"count": 21}'})
    session = tab.viewers.session
    registry.close(session)
    tab = Tab(registry, registry.open(session.info.thread_id, Preferences()))
    tab.press("continue")
    assert (value(tab, "said"), tab.state["notice"]) == ("42 L k3y-0f-the-pr0ject", "")
    assert b"42 L ***" in run_json(tab.viewers.session)
    assert "typed_agent" not in sys.modules
    assert not (folder / f"imported-by-{os.getpid()}").exists()


def test_a_worker_that_cannot_start_says_what_it_printed_but_no_key(project, loader, monkeypatch):
    source = "import os; print('no licence for', os.environ['SHOP_KEY']); os._exit(4)"
    project({"agent.py": source, ".env": "SHOP_KEY=Zq81mmPl0042xxAb"})
    with pytest.raises(WorkerGone, match=r"(?s)exited with status 4.*no licence for \*\*\*$"):
        loader.target("agent.py:graph")


@pytest.mark.slow
def test_a_reload_whose_import_hangs_can_be_given_up(project, open_tab, monkeypatch):
    monkeypatch.setattr("loopscope.sessions.reloader._SLOW_LOAD_SECONDS", 0)
    project(risky_project())
    tab = open_tab()
    tab.press("step")
    project({"agent.py": "import time; time.sleep(1e6)"})
    tab.exchange([reloading := tab.numbered(tab.aimed("reload"))])
    tab.until(lambda: tab.state["runs_in"]["slow_to_load"])
    tab.send("end worker")
    assert "was ended" in tab.result_of(reloading)["error"]
    tab.press("continue")
    assert value(tab, "seen") == KEPT


def test_a_factory_that_fails_to_close_is_reported_and_fails_nothing_else(project, open_tab, capsys):
    factory = "from contextlib import contextmanager\n@contextmanager\ndef make():\n yield graph\n 1 / 0"
    project({"agent.py": counter_source() + factory})
    tab = open_tab("agent.py:make")
    assert tab.move("reload") == {"value": None}
    assert tab.press("continue")["reason"] == "finished"
    assert "Closing what the factory opened failed: ZeroDivisionError" in capsys.readouterr().err


def test_a_worker_gets_the_shells_environment_and_none_of_the_hosts_changes(project, monkeypatch):
    project({"agent.py": "import os; raise ValueError([os.getenv('SHELLS'), os.getenv('HOSTS')])"})
    monkeypatch.setenv("SHELLS", "own")
    with workers.Workers(shell=dict(os.environ)) as started:
        monkeypatch.setenv("SHELLS", "changed")
        monkeypatch.setenv("HOSTS", "added")
        with pytest.raises(LoopscopeError, match=r"\['own', None\]"):
            Loader(started).target("agent.py:graph")


def test_other_settings_for_a_factory_keep_the_worker_though_a_file_has_changed(project, open_tab):
    source = counter_source() + "def make(config): return graph"
    project({"agent.py": source})
    tab = open_tab("agent.py:make")
    session = tab.viewers.session
    worker = session.target.graph.driver
    project({"agent.py": source + "\n# edited"})
    session.use_settings({"configurable": {"size": 2}}, None).result()
    tab.exchange()
    assert (session.target.graph.driver is worker, tab.state["changed"]) == (True, ["agent.py"])
