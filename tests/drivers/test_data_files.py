"""A worker reports the project's files that it has read, whether or not they are modules."""

import os
from pathlib import Path

from support.tab import Tab

from loopscope.sessions.registry import Registry
from loopscope.sessions.session import Preferences
from loopscope.stores.own import OwnRuns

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


def test_an_edited_prompt_is_noticed_and_used_by_a_restart(project, loader, home):
    files = {"prompt.txt": "old", "more/style.md": "brief", "count.txt": "", "cache.json": "{}", "unread": ""}
    project({"agent.py": AGENT, **files})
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
