"""Click to paint in Chromium, and the server's memory."""

import json
import shutil
import statistics
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from itertools import count
from pathlib import Path

from langgraph_sdk import get_sync_client
from playwright.sync_api import Page

from benchmarks.agent import asking_for, graph
from benchmarks.browser import CLICKS, beside_an_empty_button, click, opened, serving_page, when_painted
from benchmarks.drawn import design_of
from benchmarks.figures import Figure, alternating_medians, milliseconds
from benchmarks.servers import megabytes, serving
from benchmarks.stepping import step_through
from benchmarks.talker import conversation

HERE = Path(__file__).parent
_FRAME_MS = 1000 / 60


def _press(page: Page, name: str = "Step") -> float:
    return click(page.get_by_role("button", name=name, exact=True), page.locator("[data-step]"), "data-step")


def _toggle(page: Page, label: str = "Pre-model hook") -> float:
    return click(page.get_by_label(label, exact=True), page.locator(".loopscope"), "data-session")


def _loopscope(folder: Path, messages: int | None) -> AbstractContextManager[tuple[str, int]]:
    target = []
    if messages:
        (folder / "input.json").write_text(json.dumps(conversation(messages)))
        target = [f"{HERE / 'talker.py'}:graph", "--input", "@input.json"]
    return serving_page(folder, *target)


def clicking(folder: Path) -> Iterator[Figure]:
    with beside_an_empty_button() as (page, baseline):
        sizes = []
        for messages in (10, 1000):
            with _loopscope(folder, messages) as (url, _):
                page.goto(url)
                step, empty_click = alternating_medians(partial(_press, page), baseline, CLICKS)
                with page.expect_response("**/sessions/*") as reply:
                    _press(page)
                sizes.append(len(reply.value.body()))
                if messages == 10:
                    yield Figure(
                        "Step through the worker at about 20 messages, against an empty button",
                        step,
                        empty_click,
                        "ms",
                        2,
                    )
                    yield from _against_langgraph_dev(folder, step)
                    continue
                what = "Step through the worker at 1,000 messages, against an empty button"
                yield Figure(what, step, empty_click, "ms", 4)
                yield Figure("Bytes sent for that step, against 20 messages", sizes[1], sizes[0], "B", 1.1)
                page.context.set_offline(True)
                back = statistics.median(_press(page, "Back") for _ in range(CLICKS))
                page.context.set_offline(False)
                yield Figure(
                    "Scrub at 1,000 messages with the network off, against a frame", back, _FRAME_MS, "ms", 2
                )
        with _loopscope(folder, None) as (url, _):
            page.goto(url)
            page.locator("[data-step]").wait_for()
            times = alternating_medians(partial(_toggle, page), baseline, CLICKS)
            yield Figure("Toggle to redrawn graph, against an empty button", *times, "ms", 4)


def editing(folder: Path) -> Iterator[Figure]:
    with beside_an_empty_button() as (page, baseline):
        for nodes, most in ((10, 6), (60, 20)):
            (folder / "design.json").write_text(json.dumps(design_of(nodes)))
            with serving_page(folder, "design.json") as (url, _):
                page.goto(url)
                page.locator('[data-id="plan_0"]').click()
                times = alternating_medians(partial(_edit, page, count()), baseline, CLICKS)
            what = f"Add a node to a design of {nodes}, compiled and redrawn, against an empty button"
            yield Figure(what, *times, "ms", most)


def _edit(page: Page, numbers: Iterator[int]) -> float:
    """Each design is a new one, so that no cache has its code or its layout."""
    whole, name = page.locator(".loopscope"), page.get_by_label("Name", exact=True)
    press = partial(page.get_by_role, "button", exact=True)
    name.fill(f"first_{next(numbers)}")
    name.press("Enter")
    page.locator(f'[data-node="{name.input_value()}"]').wait_for()
    taken = click(press(name="Add Model"), whole, "data-session")
    click(press(name="Undo"), whole, "data-session")
    return taken


def _against_langgraph_dev(folder: Path, ours: float) -> Iterator[Figure]:
    program = shutil.which("langgraph")
    if program is None:
        print(
            "`langgraph dev` is not on the PATH, so it is left out: pip install 'langgraph-cli[inmem]'",
            file=sys.stderr,
        )
        return
    shutil.copy(HERE / "talker.py", folder)
    (folder / "langgraph.json").write_text(
        '{"dependencies": ["."], "graphs": {"talker": "./talker.py:graph"}}'
    )
    quiet = {
        "LANGGRAPH_CLI_NO_ANALYTICS": "1",
        "LANGGRAPH_NO_VERSION_CHECK": "true",
        "LANGSMITH_TRACING": "false",
    }
    command = [program, "dev", "--no-browser", "--no-reload", "--host", "127.0.0.1", "--port"]
    with serving(command, folder, quiet) as (url, _):
        client = get_sync_client(url=url, api_key=None)
        step = partial(
            client.runs.wait, client.threads.create()["thread_id"], "talker", interrupt_after=["talk"]
        )
        step(input=conversation(10))
        theirs = statistics.median(milliseconds(step) for _ in range(10))
    (folder / "langgraph.json").unlink()
    yield Figure("Step at about 20 messages, against `langgraph dev` and its SDK", ours, theirs, "ms", 1 / 10)


def memory(folder: Path) -> Iterator[Figure]:
    used = []
    with _loopscope(folder, None) as (url, process), opened(url) as page:
        page.locator("[data-step]").wait_for()
        for rounds in (50, 450):  # a toggle and three steps each
            for number in range(rounds):
                _toggle(page, ("Pre-model hook", "Post-model hook", "Structured output")[number % 3])
                for _ in range(3):
                    _press(page)
            used.append(megabytes(process))
    yield Figure("Server memory after 2,000 steps and toggles, against 200", used[1], used[0], "MB", 1.2)


def painting(folder: Path) -> Iterator[Figure]:
    """Until the last message is on the screen. Each time it is a run that the server has not read yet."""
    times = 3
    ids = {
        steps: [step_through(graph, asking_for(steps), folder / "page.sqlite") for _ in range(times + 1)]
        for steps in (1000, 20)
    }
    with serving_page(folder) as (url, _), opened(url) as page:
        page.locator("[data-step]").wait_for()

        def paint(steps: int) -> float:
            page.goto(f"{url}/?run={ids[steps].pop()}", wait_until="commit")
            taken = when_painted(page, "That is the whole report.")
            page.goto("about:blank")  # so that reading the rest of that run does not slow the next
            page.wait_for_timeout(1500)
            return taken

        long, short = alternating_medians(partial(paint, 1000), partial(paint, 20), times)
    yield Figure("First paint of a stored run of 1,000 steps, against one of 20", long, short, "ms", 2)
