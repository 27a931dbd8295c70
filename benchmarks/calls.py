"""Selecting a row of the call tree, searching a run and following a text, in Chromium."""

import os
import re
from collections.abc import Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

from playwright.sync_api import Page

from benchmarks.agent import asking_for, graph, prose
from benchmarks.attaching import PROJECT
from benchmarks.browser import CLICKS, beside_an_empty_button, click, serving_page, to_paint
from benchmarks.figures import Figure, alternating_medians
from benchmarks.stepping import step_through

_SPANS = 5000  # a step of the agent has two: its node, and its call
_THE_PROJECT = "the project"
_TYPE = "control.value = text; control.dispatchEvent(new Event('input'))"


def reading_calls(folder: Path) -> Iterator[Figure]:
    long = step_through(graph, asking_for(_SPANS // 2), folder / "page.sqlite")
    with beside_an_empty_button() as (page, baseline):
        for what in _open_each_run(page, folder, long):
            select = alternating_medians(partial(_select, page, cycle(range(3, 12))), baseline, CLICKS)
            yield Figure(f"Select a row in {what}, against an empty button", *select, "ms", 2)
            page.get_by_label("Search this run").focus()  # which fetches the long values
            page.wait_for_load_state("networkidle")
            words = cycle(dict.fromkeys([*prose(1, 300).split(), "revenue", "hedge", "41.2", "Item 7"]))
            search = alternating_medians(partial(_search, page, words), baseline, CLICKS)
            yield Figure(f"Search {what}, against an empty button", *search, "ms", 4)
            if what == _THE_PROJECT:
                follow = alternating_medians(
                    partial(_follow, page, cycle(_numbers_in(page))), baseline, CLICKS
                )
                yield Figure(f"Follow a number in {what}, against an empty button", *follow, "ms", 4)


def _open_each_run(page: Page, folder: Path, long: str) -> Iterator[str]:
    with serving_page(folder) as (url, _):
        page.goto(f"{url}/?run={long}")
        last = page.locator('[data-kind="model"]', has_text="That is the whole report.")
        last.wait_for(timeout=300_000)
        page.wait_for_timeout(3000)
        yield f"a run of {_SPANS:,} spans"
    if project := os.environ.get(PROJECT):
        target, _, input_file = project.partition(",")
        with serving_page(folder, target, "--input", f"@{input_file}") as (url, _):
            page.goto(url)
            page.get_by_role("button", name="Continue", exact=True).click()
            page.locator('[data-status="finished"]').wait_for()
            page.locator('[data-kind="agent"]').first.click()  # so that the rows are those of a sub-agent
            page.wait_for_timeout(1000)
            yield _THE_PROJECT


def _select(page: Page, positions: Iterator[int]) -> float:
    row = page.get_by_role("treeitem").nth(4 + next(positions))
    return click(row, page.get_by_role("tree"), "aria-activedescendant")


def _search(page: Page, words: Iterator[str]) -> float:
    """From the field's change until its results are painted."""
    field, found = page.get_by_label("Search this run"), page.locator(".lists")
    field.fill("")
    return to_paint(field, found, None, _TYPE, next(words))


def _numbers_in(page: Page) -> list[str]:
    page.get_by_label("Search this run").fill("")
    shown = " ".join(page.locator(".span .words").all_text_contents())
    return list(dict.fromkeys([*re.findall(r"\d+\.\d+", shown), "1", "12"]))  # no two alike in a row


def _follow(page: Page, texts: Iterator[str]) -> float:
    """From the click until the story is painted."""
    page.get_by_label("Search this run").fill(next(texts))
    button = page.get_by_role("button", name="Follow", exact=True)
    return to_paint(button, page.locator(".lists"), None, "control.click()", until=".verdict")
