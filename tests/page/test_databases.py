"""Databases of other releases, from the Runs tab."""

import re

from playwright.sync_api import expect
from support.foreign import execute, restore_dump


def open_thread(screen, search):
    screen.tab("Runs")
    screen.search_runs(search)
    expect(screen.runs).to_have_text([re.compile(search, re.IGNORECASE)])
    screen.changing(screen.runs.click)


def test_an_old_databases_threads_say_what_is_known_of_their_ends(visit, postgres_server, postgres_url):
    restore_dump("0.2.76-postgres", postgres_url)
    for table in ("checkpoints", "checkpoint_blobs", "checkpoint_writes"):
        execute(postgres_url, f"UPDATE {table} SET thread_id = 'Иван-1' WHERE thread_id = 'parallel_error'")
    name, password = postgres_url.rpartition("/")[2], postgres_server.password

    screen = visit()
    screen.opener("A database")
    screen.page.get_by_text("Postgres", exact=True).click()
    address = f"host=127.0.0.1 port={postgres_server.port} dbname={name} user=loopscope password='{password}'"
    screen.page.get_by_label("URL", exact=True).fill(address)
    screen.click("Open database")
    expect(screen.page.locator("[data-place][aria-pressed=true]")).to_have_attribute(
        "title", re.compile(r"password=\*\*\*")
    )

    open_thread(screen, "иван")
    screen.at(1, "Failed in right")
    screen.shows("no stock")
    screen.shows("in the middle of a step")
    expect(screen.button("Copy to my runs")).to_have_count(0)
    assert password not in screen.page.content() + screen.page.url

    open_thread(screen, "unrouted")
    screen.at(1, "Unknown whether it finished")
    screen.shows("the thread never went on from model")
    screen.click("Back")
    screen.at(0, "Before model")
