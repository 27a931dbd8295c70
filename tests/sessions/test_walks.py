"""Seeded random walks over the page's protocol: nothing runs twice, or past a breakpoint, unless asked.

LOOPSCOPE_WALKS sets how many seeds each graph gets on SQLite.
"""

import os
import random

import pytest
from support import effect_graphs
from support.loaded import shape_of, target_of
from support.referee import Referee
from support.tab import Tab

from loopscope.debugger.commands import Release
from loopscope.sessions.registry import Registry
from loopscope.sessions.session import Preferences
from loopscope.sources.own_runs import OwnRuns
from loopscope.targets.loader import Loader

SEEDS = int(os.environ.get("LOOPSCOPE_WALKS", 8))
VERBS = ["step", "step", "into", "into", "out", "continue"]
graphs = pytest.mark.parametrize("make", effect_graphs.GRAPHS, ids=lambda make: make.__name__)


class Walk:
    def __init__(self, graph, db, notes, seed):
        self.random, self.db, self.referee = random.Random(seed), db, Referee(notes)
        self.nodes = [(path, node) for path, inner in shape_of(graph).walk() for node in inner.nodes]
        self.servers = [Registry(OwnRuns(db))]
        session = self.servers[0].start(target_of(graph), Preferences(), {"notes": str(notes)}, {}, None)
        self.thread_id = session.info.thread_id
        self.tab, self.other = Tab(self.servers[0], session), Tab(self.servers[0], session)
        for point in self.tab.state["breakpoints"]:
            self.referee.set_breakpoint((point["kind"], tuple(point["path"]), point["target"]))

    def take(self, action):
        self.referee.actions.append(action.__name__)
        action()
        self.tab.settle()
        self.referee.judge(self.tab.steps)

    def give(self, command):
        """A command that the user gives in sight of the step that it names."""
        self.referee.actions.append({k: v for k, v in command.items() if k in ("do", "verb")})
        self.referee.saw(command["at"])
        result = self.tab.follow(command)
        if command["do"] == "control" and "warnings" in result:  # a caller's code, which notes nothing
            assert not any("was stopped" in warning for warning in result["warnings"])
            return self.tab.follow({**command, "confirmed": True, "revision": self.tab.state["revision"]})
        return result

    # What a user does

    def press(self):
        self.give(
            self.tab.control(self.random.choice(VERBS), toward=self.random.choice(list(self.tab.steps)))
        )

    def double_click(self):
        verb = self.random.choice(VERBS)
        self.give(self.tab.control(verb))
        self.tab.press(verb, ahead=True)

    def repeat_a_request(self):
        command = self.tab.control(self.random.choice(VERBS))
        self.give(command)
        self.tab.settle()
        if self.tab.state["revision"] != command["revision"]:
            self.runs_nothing(lambda: self.tab.follow(command))

    def back(self):
        self.tab.back()

    def scrub(self):
        self.tab.shown = self.random.choice([None, *self.tab.steps])

    def toggle_a_breakpoint(self):
        kind, (path, node) = self.random.choice(["before", "before", "after"]), self.random.choice(self.nodes)
        remove = self.random.random() < 0.2
        assert "error" not in self.tab.send(
            "breakpoint", kind=kind, target=node, path=list(path), remove=remove
        )
        if remove:
            self.referee.remove_breakpoint((kind, path, node))
        else:
            paused = self.tab.state["paused"]
            self.referee.set_breakpoint(
                (kind, path, node), set(self.tab.steps) - set(paused) if paused else ()
            )

    def answer(self):
        """Twice, as a double click does."""
        waiting = [at for at, question in enumerate(self.tab.step["questions"]) if question["waiting"]]
        if waiting:
            command = self.tab.answering(self.random.choice(waiting), "yes")
            if "at" in self.give(command):
                assert "moved on" in self.tab.follow(command).get("error", "")

    def retry(self):
        if self.tab.step["status"] == "error":
            self.give(self.tab.aimed("retry"))

    def reload_the_page(self):
        self.tab.viewers.leave(self.tab.name)
        self.tab = self.tab_on(self.tab.registry, self.tab.shown)

    def use_the_other_tab(self):
        """It shows what it last heard, which may be long out of date."""
        self.tab, self.other = self.other, self.tab
        if self.tab.registry is not self.other.registry:
            self.other.viewers.session.run.do(Release())
        self.tab.viewers.claim(self.tab.name, by_force=True)
        self.press()

    def go_idle(self):
        self.tab.viewers.session.run.do(Release())

    def restart_the_server(self):
        self.stop()
        self.servers = [Registry(OwnRuns(self.db))]
        self.tab, self.other = self.tab_on(self.servers[0], self.tab.shown), self.tab_on(self.servers[0])

    def open_a_second_server(self):
        self.servers.append(Registry(OwnRuns(self.db)))
        self.other = self.tab_on(self.servers[-1])

    # What runs recorded nodes again

    def rerun(self):
        if self.tab.step["next"]:
            self.referee.reruns += 1
            self.give(self.tab.aimed("rerun"))

    def edit(self):
        self.referee.reruns += 1
        known = set(self.tab.steps)
        self.tab.move("fork", change={"kind": "state", "key": "said", "text": '{"edited": []}'})
        self.tab.settle()
        new = [step for id, step in self.tab.steps.items() if id not in known]
        if any(step["source"] == "fork" for step in new):  # a subgraph had returned: see PASSES_BREAKPOINTS
            for step in new:
                self.referee.saw(step["id"])

    def answer_again(self):
        if questions := self.tab.step["questions"]:
            self.referee.reruns += 1
            self.give(self.tab.answering(self.random.randrange(len(questions)), "no", confirmed=True))

    def tab_on(self, server, shown=None):
        tab = Tab(server, server.open(self.thread_id, Preferences()))
        tab.shown = shown
        return tab

    def runs_nothing(self, action):
        revision = self.tab.state["revision"]
        action()
        assert self.tab.state["revision"] == revision, self.referee.actions

    def finish(self):
        self.tab.shown = None
        for _ in range(60):
            if self.tab.step["status"] == "finished" and not self.tab.step["owner"]:
                return
            waits = any(question["waiting"] for question in self.tab.step["questions"])
            stuck = self.answer if waits else self.retry if self.tab.step["status"] == "error" else None
            self.take(stuck or (lambda: self.give(self.tab.control("continue"))))
        pytest.fail(f"The run does not end: {self.tab.state}, after {self.referee.actions}")

    def stop(self):
        for server in self.servers:
            if session := server.showing(self.thread_id):
                session.run.do(Release())  # lets running nodes end, where Ctrl-C would cut them off
            server.close_all()


def walk(make, db, tmp_path, monkeypatch, seed):
    graph = make(is_async=seed % 2 == 1)
    monkeypatch.setattr(Loader, "origin_of", lambda *_: target_of(graph))
    walk = Walk(graph, db, tmp_path / "notes", seed)
    common = [walk.press] * 4 + [walk.answer, walk.back, walk.toggle_a_breakpoint, walk.double_click]
    rare = [walk.scrub, walk.repeat_a_request, walk.retry, walk.reload_the_page, walk.use_the_other_tab]
    rare += [walk.go_idle, walk.restart_the_server, walk.open_a_second_server]
    again = [walk.rerun, walk.edit, walk.answer_again] if seed % 4 >= 2 else []
    try:
        for _ in range(40):
            walk.take(walk.random.choice(common * 2 + rare + again))
        walk.finish()
    finally:
        walk.stop()
    if not again:
        leaves = {"/".join((*path, node)) for path, node in walk.nodes} - {"/".join(p) for p, _ in walk.nodes}
        assert {what.rstrip("123") for what in walk.referee.finished()} == leaves
        assert {step["source"] for step in walk.tab.steps.values()} == {"input", "loop"}


@graphs
@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, SEEDS))])
def test_a_walk_on_sqlite(make, seed, tmp_path, monkeypatch):
    walk(make, tmp_path / "runs.sqlite", tmp_path, monkeypatch, seed)


@graphs
@pytest.mark.parametrize("seed", range(100, 100 + SEEDS // 4))
def test_a_walk_on_postgres(make, seed, postgres_url, tmp_path, monkeypatch):
    walk(make, postgres_url, tmp_path, monkeypatch, seed)
