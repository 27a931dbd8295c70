"""The Runs tab with 2,000 runs, from a click or Enter to paint."""

from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

from playwright.sync_api import Page

from benchmarks.agent import graph, prose
from benchmarks.browser import beside_an_empty_button, click, serving_page
from benchmarks.figures import Figure, alternating_medians
from loopscope import Debugger

_RUNS, _TIMES = 2000, 20
# What is timed is a click, so a click in the field stands for Enter.
_ENTER_ON_CLICK = """(field) => field.addEventListener(
    "click", () => field.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" })))"""


def browsing(folder: Path) -> Iterator[Figure]:
    """Each run has 4 kB of its own text in a message that no row shows."""
    with Debugger(graph, folder / "page.sqlite") as debugger:
        for run in range(_RUNS):
            debugger.start({"messages": [("user", "0"), ("ai", prose(run)), ("user", f"Question {run}")]})
            debugger.run()
    with beside_an_empty_button() as (page, baseline), serving_page(folder) as (url, _):
        page.goto(url)
        page.get_by_role("tab", name="Runs").click()
        page.locator("[data-run]").first.wait_for()
        page.get_by_label("Search runs").evaluate(_ENTER_ON_CLICK)
        words = prose(0).split()
        common = sorted({word for word in words if len(word) > 2}, key=words.count)[-2:]
        for what, measure in (
            ("The next page of 2,000 runs", _pressing(page, "Next page")),
            ("Sorting 2,000 runs", _pressing(page, "Took")),
            (
                "Searching 2,000 runs on the page for a rare phrase",
                _searching(page, lambda n: prose(n)[900:930]),
            ),
            ("Searching them for a common word", _searching(page, lambda n: common[n % 2])),
        ):
            times = alternating_medians(measure, baseline, _TIMES)
            yield Figure(f"{what}, against an empty button", *times, "ms", 6)


def _pressing(page: Page, name: str) -> Callable[[], float]:
    button = page.get_by_role("button", name=name, exact=True)
    return lambda: click(button, page.get_by_role("rowgroup"), None)


def _searching(page: Page, text_of: Callable[[int], str]) -> Callable[[], float]:
    field, numbers = page.get_by_label("Search runs"), count()

    def search() -> float:
        field.evaluate("(field, text) => (field.value = text)", text_of(next(numbers)))
        return click(field, page.get_by_role("rowgroup"), None)

    return search
