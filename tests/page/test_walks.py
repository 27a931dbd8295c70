"""Seeded random walks in Chromium: nothing runs twice, or past a breakpoint, unless the walk asks for it."""

import json
import random

import pytest
from playwright.sync_api import expect
from support.referee import Referee
from support.server import ROOT

VERBS = ["Step", "Step", "Into", "Into", "Out", "Continue"]


class Walk:
    def __init__(self, visit, server, notes, seed):
        self.random, self.referee, self.visit = random.Random(seed), Referee(notes), visit
        self.screen, self.other = visit(server), None
        self.screen.at(0)
        self.steps = {}

    @property
    def shown(self):
        return self.screen.page.evaluate("JSON.parse(sessionStorage.getItem('loopscope-shown')).id")

    def take(self, action):
        self.referee.actions.append(action.__name__)
        action()
        self.rest()
        self.referee.judge(self.steps)

    def rest(self):
        """Wait until nothing runs, and read the steps as a tab of its own would."""
        page = self.screen.page
        expect(self.screen.status).not_to_have_attribute("data-status", "running")
        expect(page.locator(".running")).to_have_count(0)
        session = page.locator(".loopscope").get_attribute("data-session")
        url = f"{page.url.split('?')[0]}_loopscope/sessions/{session}"
        self.state = {"loading": True}
        while self.state["loading"]:
            reply = page.request.post(url, data={"tab": "referee"}).json()
            self.state = reply["state"]
        for entry in reply["entries"]:
            self.steps.setdefault(entry["id"], {}).update(entry)

    def press(self, double=False, name=None):
        button = self.screen.button(name or self.random.choice(VERBS))
        if button.is_enabled():
            self.referee.saw(self.shown)
            button.dblclick(delay=self.random.choice([0, 80])) if double else button.click()

    def double_click(self):
        self.press(double=True)

    def back(self):
        self.screen.page.keyboard.press("b")

    def scrub(self):
        box = self.screen.timeline.bounding_box()
        self.screen.page.mouse.click(box["x"] + 30 + 96 * self.random.randrange(5), box["y"] + 24)

    def set_a_breakpoint(self):
        nodes = self.screen.page.locator("[data-node]:has(.gutter):not([data-breakpoint])").all()
        if nodes:
            node, kind = self.random.choice(nodes), self.random.choice(["before", "before", "after"])
            id = node.get_attribute("data-id")
            node.locator(f".gutter.{kind}").dispatch_event("click")
            expect(self.screen.page.locator(f'[data-id="{id}"]')).to_have_attribute("data-breakpoint", kind)
            self.rest()
            parts, paused = id.split("|"), set(self.state["paused"])
            point = (kind, tuple(parts[:-1:2]), parts[-1])
            self.referee.set_breakpoint(point, set(self.steps) - paused if paused else ())

    def answer(self):
        form = self.screen.page.locator(".asking", has_text="aiting")
        if form.is_visible():
            self.referee.saw(self.shown)
            form.get_by_label("Your answer").first.fill("yes")
            self.screen.button("Answer").dblclick(delay=self.random.choice([0, 80]))
            self.screen.timeline.focus()

    def reload_the_page(self):
        self.screen.page.reload()
        expect(self.screen.status).to_have_attribute("data-step")

    def use_the_other_tab(self):
        self.screen, self.other = self.other or self.visit(self.screen.page.url), self.screen
        self.screen.page.bring_to_front()
        self.screen.page.wait_for_timeout(1700)  # for its next poll
        if self.screen.button("Take over").is_visible():
            self.screen.click("Take over")

    def finish(self):
        for _ in range(60):
            if "Finished" in self.screen.status.inner_text():
                return
            waits = self.screen.page.locator(".asking", has_text="aiting").is_visible()
            self.take(self.answer if waits else lambda: self.press(name="Continue"))
        pytest.fail(f"The run does not end, after {self.referee.actions}")


@pytest.mark.parametrize(
    ("db", "graph", "seed", "nodes"),
    [("sqlite", "parallel", 2, 10), ("postgres", "nested", 11, 8)],
    indirect=["db"],
)
def test_a_walk(visit, start, db, tmp_path, graph, seed, nodes):
    notes = tmp_path / "notes"
    words = [f"support.effect_graphs:{graph}", "--input", json.dumps({"notes": str(notes)}), "--db", db]
    walk = Walk(visit, start(*words, env={"PYTHONPATH": str(ROOT / "tests")}), notes, seed)
    common = [walk.press] * 3 + [walk.double_click, walk.back, walk.set_a_breakpoint, walk.answer]
    actions = [*common * 5, *[walk.scrub] * 3, *[walk.reload_the_page, walk.use_the_other_tab] * 2]
    walk.random.shuffle(actions)
    for action in actions:
        walk.take(action)
    walk.finish()
    assert list(walk.referee.finished().values()) == [1] * nodes
    assert {step["source"] for step in walk.steps.values()} == {"input", "loop"}
