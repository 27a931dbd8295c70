"""The graph builder, as a browser test drives it."""

from playwright.sync_api import expect

ENDS = {"start": "__start__", "end": "__end__"}
_MIDDLE_OF_A_LINE = """(path) => {
    const { x, y } = path.getPointAtLength(path.getTotalLength() / 2).matrixTransform(path.getScreenCTM());
    return [x, y];
}"""


class Canvas:
    """A node is named as "a", and an edge as "a>b"."""

    def __init__(self, screen):
        self.screen, self.page = screen, screen.page
        self.form = self.page.get_by_role("region", name="Properties")

    def settle(self):
        """Until every edit is drawn, and the nodes have glided to their places."""
        expect(
            self.page.locator(".loopscope[data-edits]:not([aria-busy], :has([data-keys-waiting]))")
        ).to_be_attached()
        self.page.locator(".canvas").evaluate(
            "(all) => all.getAnimations({subtree: true}).forEach((one) => one.finish())"
        )

    def part(self, text):
        names = [ENDS.get(name, name) for name in text.split(">")]
        wanted = '[data-id="{}"]' if len(names) == 1 else '[data-source="{}"][data-target="{}"]'
        return self.page.locator(wanted.format(*names))

    def edges(self):
        self.settle()
        ends = self.page.locator(".edge[data-source]").evaluate_all(
            "(all) => all.map(({dataset}) => [dataset.source, dataset.target])"
        )
        return {">".join(name.strip("_") for name in pair) for pair in ends}

    def point(self, text):
        """Of a part, of a button of the palette as "+Agent", or of an empty place as None."""
        self.settle()
        if text is None:
            box = self.page.get_by_role("application", name="Diagram").bounding_box()
            return box["x"] + 12, box["y"] + 12
        if ">" in text:
            return self.part(text).locator("path").first.evaluate(_MIDDLE_OF_A_LINE)
        found = self.screen.button(f"Add {text[1:]}") if text[0] == "+" else self.part(text).locator(".ring")
        box = found.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def click(self, text, **how):
        self.page.mouse.click(*self.point(text), **how)
        self.settle()

    def drag(self, source, target, *choices):
        """`choices` are made in the menus that follow."""
        start, end = self.point(source), self.point(target)
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=2)
        self.page.mouse.up()
        self.pick(*choices)

    def pick(self, *choices):
        """One from each menu that opens on the diagram."""
        for choice in choices:
            self.page.get_by_role("menuitem", name=choice, exact=True).click()
        self.settle()

    def rename(self, node, name):
        self.click(node, click_count=2)
        self.page.get_by_label("New name").fill(name)
        self.page.keyboard.press("Enter")
        expect(self.part(name)).to_be_visible()

    def type(self, label, text):
        self.screen.type(label, text)
        self.settle()

    def press(self, name):
        self.form.get_by_role("button", name=name, exact=True).click()
        self.settle()

    def choose(self, label, option):
        self.form.get_by_label(label, exact=True).select_option(label=option)
        self.settle()

    def open(self, group):
        self.form.locator("summary", has_text=group).first.click()
