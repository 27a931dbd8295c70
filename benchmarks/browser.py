"""Opens the page in Chromium, and times an action in it until its result is painted."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

from playwright.sync_api import Locator, Page, sync_playwright

from benchmarks.servers import serving

HERE = Path(__file__).parent
CLICKS = 20
# From an action until the frame that shows its result has been painted.
_TO_PAINT = """async (control, [watched, attribute, text, until]) => {
    const content = () => (attribute ? watched.getAttribute(attribute) : watched.textContent);
    const read = () => (until ? watched.querySelector(until) : content());
    await new Promise((resolve) => setTimeout(resolve, 60 + Math.random() * 17));
    const [before, start] = [read(), performance.now()];
    await new Promise((resolve) => {
        const observer = new MutationObserver(() => read() !== before && resolve(observer.disconnect()));
        observer.observe(watched, { attributes: true, childList: true, characterData: true, subtree: true });
        ACTION;
    });
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return performance.now() - start;
}"""
# Playwright's own waiting looks less and less often, and so adds up to half a second to the slower page.
_WHEN_PAINTED = """async (text) => {
    const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    const has = (host) => host.shadowRoot?.querySelector(".messages")?.textContent.includes(text);
    while (![...document.querySelectorAll("div")].some(has)) await frame();
    return performance.now();
}"""


def when_painted(page: Page, text: str) -> float:
    """From the start of loading until the first frame that has the text among its messages."""
    return float(page.evaluate(_WHEN_PAINTED, text))


def click(control: Locator, watched: Locator, attribute: str | None) -> float:
    return to_paint(control, watched, attribute, "control.click()")


def to_paint(
    control: Locator, watched: Locator, attribute: str | None, action: str, text: str = "", until: str = ""
) -> float:
    """Its result has come when `watched` has an element that matches `until`, or else when it has changed."""
    script = _TO_PAINT.replace("ACTION", action)
    return float(control.evaluate(script, [watched.element_handle(), attribute, text, until]))


@contextmanager
def opened(url: str) -> Iterator[Page]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("chromium-headless-shell")
        )
        page = browser.new_context(viewport={"width": 1440, "height": 900}).new_page()
        page.goto(url)
        yield page


def serving_page(folder: Path, *target: str) -> AbstractContextManager[tuple[str, int]]:
    command = [sys.executable, "-m", "loopscope", *target, "--db", "page.sqlite", "--no-browser", "--port"]
    return serving(command, folder)


@contextmanager
def beside_an_empty_button() -> Iterator[tuple[Page, Callable[[], float]]]:
    """Gives a page to measure in, and the click to compare with."""
    # Started in the repository, so that it has the same Streamlit settings.
    streamlit = [sys.executable, "-m", "streamlit", "run", HERE / "empty_button.py", "--server.port"]
    with serving(streamlit, HERE.parent) as (empty, _), opened(empty) as floor:
        baseline = partial(
            click, floor.get_by_role("button", name="Click"), floor.get_by_test_id("stText"), None
        )
        # In a window of its own: a tab in the background gets few frames, which would flatter every ratio.
        assert floor.context.browser
        yield floor.context.browser.new_page(viewport=floor.viewport_size), baseline
