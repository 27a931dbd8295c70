"""A worker reports the project's files that it has read, whether or not they are modules."""

import os
from pathlib import Path

import pytest
from support.tab import Tab

from loopscope.runtime.loader import data_files, sources
from loopscope.sessions.registry import Registry
from loopscope.sessions.session import Preferences
from loopscope.sources.own_runs import OwnRuns

AGENT = """
    import json
    from pathlib import Path
    from langgraph.graph import START, MessagesState, StateGraph

    PROMPT = Path(__file__).with_name("prompt.txt").read_text()
    try:
        open("optional.json").close()
    except FileNotFoundError:
        pass

    def speak(state):
        with open("more/style.md") as style:
            said = f"{PROMPT} {style.read()}"
        Path("count.txt").write_text(Path("count.txt").read_text() + "x")
        json.loads(Path("cache.json").read_text())
        Path("cache.new").write_text("[]")
        Path("cache.new").replace("cache.json")
        return {"messages": said}

    graph = StateGraph(MessagesState).add_node(speak).add_edge(START, "speak").compile()
"""


def edit(name, text):
    path = Path(name)
    before = path.stat().st_mtime_ns if path.exists() else 0
    path.write_text(text)
    os.utime(path, ns=(before + 10**9,) * 2)  # a coarse clock could give it the same time


@pytest.mark.parametrize("is_at_home", [False, True])
def test_an_edited_prompt_is_noticed_and_used_by_a_restart(project, loader, home, monkeypatch, is_at_home):
    files = {"prompt.txt": "old", "more/style.md": "brief", "count.txt": "", "cache.json": "{}", "unread": ""}
    project({"agent.py": AGENT, **files})
    if is_at_home:
        monkeypatch.setenv("HOME", str(Path.cwd()))
    registry = Registry(OwnRuns(home / "runs.sqlite"), loader.workers)
    session = registry.start(loader.target("agent.py:graph"), Preferences(), {"messages": ["Hi"]}, {}, None)
    tab = Tab(registry, session)
    tab.press("continue")
    edit("unread", "x")
    assert session.loaded.changed_files() == []  # nor what the graph itself wrote

    for name in ("prompt.txt", "more/style.md", "optional.json"):
        edit(name, "new")
    tab.until(lambda: sorted(tab.state["changed"]) == ["more/style.md", "optional.json", "prompt.txt"])
    again = registry.viewers_of(tab.send("restart")["value"]).session
    Tab(registry, again).press("continue")
    assert again.history.snapshot(again.here).messages[-1].text == "new new"
    assert again.loaded.changed_files() == []
    registry.close_all()


@pytest.mark.parametrize(
    ("folder", "file", "is_watched"),
    [
        ("/home/me", "/home/me/prompts/a.txt", True),
        ("/home/me", "/home/me/.prompt", True),
        ("/home/me", "/home/me/.cache/tokens/a.json", False),
        ("/home/me", "/home/me/Library/Caches/a.json", False),
        ("/home/me/.work/agent", "/home/me/.work/agent/.prompts/a.txt", True),
        ("/", "/prompts/a.txt", True),
        ("/", "/proc/self/status", False),
        ("/opt/agent", "/opt/agent/a.txt", True),
        ("/opt/agent", "/opt/other/a.txt", False),
    ],
)
def test_what_the_system_and_libraries_keep_is_not_the_projects(monkeypatch, folder, file, is_watched):
    monkeypatch.setenv("HOME", "/home/me")
    monkeypatch.setattr(sources, "project_folders", {folder})
    assert data_files._is_the_projects(file) is is_watched
