"""The page, as a browser test drives it."""

import re
from pathlib import Path

from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect

expect.set_options(timeout=20_000)
_PLACE_OF_A_WORD = """({ firstChild: text }, word) => {
    const range = new Range();
    range.setStart(text, text.data.indexOf(word));
    range.setEnd(text, text.data.indexOf(word) + 1);
    const { x, y } = range.getBoundingClientRect();
    return [x + 3, y + 5];
}"""


class Screen:
    def __init__(self, page):
        self.page, self.errors, self.requests = page, [], []
        page.set_default_timeout(20_000)
        page.on(
            "pageerror", lambda error: self.errors.append(error.stack or f"{error.name}: {error.message}")
        )
        page.on("request", lambda request: self.requests.append(request))
        self.status = page.locator("[data-step]")
        self.timeline = page.get_by_role("slider", name="Timeline")
        self.tree = page.get_by_role("tree", name="Calls")
        self.search = page.get_by_label("Search this run")
        self.sidebar = page.get_by_test_id("stSidebar")
        self.runs = page.locator("[data-run]")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def click(self, *names):
        for name in names:
            self.button(name).click()

    def tab(self, name):
        self.page.get_by_role("tab", name=re.compile(rf"^{name}( \(\d+\))?$")).click()

    def at(self, step, text=""):
        expect(self.status).to_have_attribute("data-step", str(step))
        expect(self.status).not_to_have_attribute("data-status", "running")
        expect(self.status).to_contain_text(text)

    def says(self, text):
        expect(self.status).to_contain_text(text)

    def shows(self, text):
        expect(self.page.get_by_text(text).locator("visible=true").first).to_be_visible()

    def node(self, name):
        return self.page.locator(f'[data-node="{name}"]')

    def messages(self, role):
        return self.page.locator(f'[data-role="{role}"]')

    def rows(self, kind="", text=""):
        """Of the call tree."""
        rows = self.tree.get_by_role("treeitem").filter(has_text=text)
        return rows.and_(self.page.locator(f'[data-kind="{kind}"]')) if kind else rows

    def part(self, name):
        """Of the selected call."""
        return self.page.get_by_role("region", name=name, exact=True)

    def select_word(self, within, word):
        """By a double click on it."""
        x, y = within.get_by_text(word).first.evaluate(_PLACE_OF_A_WORD, word)
        self.page.mouse.dblclick(x, y)

    def changing(self, action):
        """Do something in the sidebar, and wait until the page shows the new run."""
        before = self.page.locator(".loopscope").get_attribute("data-session")
        action()
        expect(self.page.locator(".loopscope")).not_to_have_attribute("data-session", before)

    def toggle(self, label):
        self.changing(self.sidebar.get_by_text(label, exact=True).click)

    def section(self, title):
        self.sidebar.locator("summary", has_text=title).first.click()

    def choose(self, label, option):
        self.sidebar.get_by_label(label, exact=True).select_option(label=option)

    def type(self, label, text):
        field = self.page.get_by_label(label, exact=True)
        field.fill(text)
        field.blur()

    def pick(self, label, option):
        box = self.page.get_by_role("combobox", name=re.compile(f"(^|\\. ){label}$"))
        for tries_left in (3, 2, 1, 0):  # a rerun that is still under way closes the list
            box.click()
            box.fill(option)
            try:
                self.page.get_by_role("option", name=option).first.click(timeout=5000)
                break
            except PlaywrightTimeout:
                if not tries_left:
                    raise

    def unfold_input(self):
        fold = self.sidebar.locator("details", has_text="Input and settings")
        expect(fold).not_to_have_attribute("open", "")
        self.section("Input and settings")
        expect(self.button("Start a run")).to_be_visible()

    def opener(self, choice):
        """Chooses from the menu Open, on the Runs tab."""
        self.tab("Runs")
        self.click("Open…", choice)
        expect(self.page.get_by_test_id("stDialog")).to_be_visible()

    def close_opener(self):
        self.page.get_by_test_id("stDialog").get_by_role("button", name="Close").click()

    def open_database(self, path):
        self.opener("A database")
        self.page.get_by_label("Path", exact=True).fill(str(path))
        self.click("Open database")
        expect(self.button(Path(path).name)).to_have_attribute("aria-pressed", "true")
        expect(self.page.get_by_role("table", name="Runs")).to_have_attribute("aria-busy", "false")

    def search_runs(self, text):
        self.page.get_by_label("Search runs").fill(text)

    def run(self, text):
        return self.runs.filter(has_text=text)

    def open_run(self, text):
        self.tab("Runs")
        self.run(text).locator(".title").click()

    def select_runs(self, *texts):
        for text in texts:
            self.run(text).get_by_role("checkbox").check()

    def download(self, *buttons):
        with self.page.expect_download() as waiting:
            self.click(*buttons)
        return Path(waiting.value.path()).read_bytes()

    def chat(self, text):
        self.page.get_by_label("Message", exact=True).click()
        self.page.keyboard.type(text)
        self.page.keyboard.press("Enter")
