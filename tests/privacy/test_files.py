"""Loopscope's own files are the user's alone, and an encrypted graph's state is in none of them."""

import os
import sqlite3
import sys
from contextlib import closing

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from support import stored
from support.loaded import target_of
from support.programs import EXEC, finish, stored_runs
from support.running import cli
from support.small_graphs import chain
from support.tab import Tab

from loopscope import Debugger, LoopscopeError, LoopSpec
from loopscope.compat.encryption import encrypts
from loopscope.debugger.commands import Advance
from loopscope.files.data import default_database
from loopscope.sessions.registry import Registry
from loopscope.sessions.session import Preferences
from loopscope.sources.own_runs import OwnRuns
from loopscope.stores.locations import open_database
from loopscope.web.long_designs import address_of

AGENT = """
    from typing import TypedDict
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
    from langgraph.graph import START, StateGraph

    class Reversing:
        def encrypt(self, data): return "reversed", data[::-1]
        def decrypt(self, name, data): return data[::-1]

    class State(TypedDict):
        note: str

    builder = StateGraph(State).add_sequence([("a", lambda state: {}), ("b", lambda state: print(state))])
    plain = builder.add_edge(START, "a").compile()
    graph = builder.compile(InMemorySaver(serde=EncryptedSerializer(Reversing())))

    if __name__ == "__main__":
        graph.invoke({"note": "dlohhtiw"[::-1]}, {"configurable": {"thread_id": "1"}})
        plain.invoke({"note": "public"})
"""


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def open_to_others(folder):
    return [path.name for path in folder.rglob("*") if path.stat().st_mode & 0o077]


def everything_in(folder):
    return stored.everything_in(folder, "*")


def test_new_files_are_private(home, monkeypatch):
    monkeypatch.setenv("LOOPSCOPE_HOME", str(home / "new"))
    address_of(LoopSpec(prompt=" ".join(map(str, range(9000)))))
    with Debugger(chain(), default_database()) as debugger:
        debugger.start({"log": []})
        assert {"runs.sqlite-wal", "runs.sqlite-locks", "designs"} < {path.name for path in home.rglob("*")}
        assert open_to_others(home) == []


@pytest.mark.parametrize("named", [False, True])
def test_existing_files_are_made_private(home, named):
    file = home / ("named.sqlite" if named else "runs.sqlite")
    with closing(sqlite3.connect(file)) as earlier:
        earlier.executescript("PRAGMA journal_mode=WAL; CREATE TABLE old (a)")
        (home / f"{file.name}-locks").mkdir()
        assert len(open_to_others(home)) == 4
        open_database(file).release() if named else default_database()
        assert open_to_others(home) == []


def test_what_is_not_ours_keeps_its_mode(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("No database. " * 20)
    with pytest.raises(LoopscopeError):
        open_database(notes)
    open_database(theirs := tmp_path / "theirs.sqlite").release()
    theirs.chmod(0o644)
    open_database(theirs, read_only=True).release()
    assert {"notes.txt", "theirs.sqlite"} <= set(open_to_others(tmp_path))


def test_an_encrypting_saver_is_known_however_it_is_wrapped():
    class Logging(InMemorySaver):
        def __init__(self, inner):
            super().__init__()
            self.inner = inner

    class FernetSerializer(JsonPlusSerializer):
        pass

    encrypting = InMemorySaver(serde=EncryptedSerializer(object()))
    savers = [encrypting, Logging(encrypting), InMemorySaver(serde=FernetSerializer())]
    assert all(map(encrypts, savers))
    assert not any(map(encrypts, [InMemorySaver(), Logging(InMemorySaver()), None, True]))


@pytest.mark.slow
def test_exec_stores_a_programs_encrypted_runs_only_in_a_database_that_is_named(project, home):
    folder = project({"agent.py": AGENT})
    said = finish([*EXEC, "--no-page", "--", sys.executable, "agent.py"]).stderr
    assert "encrypts its checkpoints, so its runs are not stored" in said
    assert [run.name for run, _ in stored_runs(home / "runs.sqlite")] == ['{"note": "public"}']
    assert b"withhold" not in everything_in(home)
    finish([*EXEC, "--no-page", "--db", "named.sqlite", "--", sys.executable, "agent.py"])
    assert len(stored_runs(folder / "named.sqlite")) == 2


@pytest.mark.slow
def test_run_does_the_same(project, home):
    folder = project({"agent.py": AGENT})
    words = ["run", "agent.py:graph", "--input", '{"note": "withhold"}']
    assert "kept in memory only" in cli(*words).err
    assert b"withhold" not in everything_in(home)
    assert "memory" not in cli(*words, "--db", "named.sqlite").err
    assert len(stored_runs(folder / "named.sqlite")) == 1


def test_on_the_page_such_a_run_is_listed_reopened_checked_and_copied_in_memory(project, home):
    project({"agent.py": AGENT})
    registry = Registry(OwnRuns())
    try:
        target = registry.loader.target("agent.py:graph")
        session = registry.start(target, Preferences(), {"note": "withhold"}, {}, None)
        Tab(registry, session).press("step")
        registry.close(session)
        tab = Tab(registry, registry.open(session.info.thread_id, Preferences()))
        assert tab.press("continue")["reason"] == "finished"
        check = Tab(registry, registry.viewers_of(tab.send("check", at=tab.step["id"])["value"]).session)
        assert check.state["check"]["status"] == "same"
        plain = registry.loader.target("agent.py:plain")
        registry.adopt(tab.viewers.session.history, plain, Preferences(), {}, None)
        registry.start(target_of(chain()), Preferences(), {"log": []}, {}, None).run.do(Advance("step"))
        assert [run.name[:5] for run in registry.listed().listed(limit=3, skip=1)] == [
            "Copy ",
            "Check",
            '{"not',
        ]
        registry.delete(session.info.thread_id)
        assert len([*registry.listed().listed()]) == 3
    finally:
        registry.close_all()
    assert b"withhold" not in everything_in(home)


def test_a_stored_run_takes_no_more_once_its_graph_encrypts(project):
    project({"agent.py": AGENT})
    registry = Registry(OwnRuns())
    try:
        target = registry.loader.target("agent.py:plain")
        tab = Tab(registry, registry.start(target, Preferences(), {"note": "a"}, {}, None))
        project({"agent.py": AGENT + "\n    plain = graph"})
        tab.move("reload")
        assert "now encrypts its checkpoints" in tab.press("step")["error"]
    finally:
        registry.close_all()
