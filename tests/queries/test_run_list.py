"""The list of runs: its rows, its order, its pages and its excerpts."""

import time
from contextlib import suppress
from dataclasses import astuple

import pytest
from support import desk
from support.fake_model import ask
from support.foreign import record
from support.postgres import free_port
from support.small_graphs import wired

from loopscope import Debugger
from loopscope.model.summary import RunFilter, RunOutcome
from loopscope.queries.excerpt import excerpt_of
from loopscope.queries.run_list import PAGE, failing_span, page_of
from loopscope.queries.runs import Runs, runs_at
from loopscope.sessions.registry import Registry
from loopscope.sources.own_runs import OwnRuns
from loopscope.stores.locations import open_database
from loopscope.stores.own.deletion import room_in_use
from loopscope.stores.own.runs import RunInfo, save_run
from loopscope.stores.own.summaries import save_outcome, save_status
from loopscope.web.runs.places import OWN, Places

KEY = "sk-ant-api03-" + "Zq7x" * 22


def talk(db, thread, *questions):
    with Debugger(desk.graph, db) as debugger:
        debugger.start(ask(questions[0]), {"configurable": {"thread_id": thread}})
        debugger.run()
        for question in questions[1:]:
            debugger.send(ask(question))
            debugger.run()


def rows_at(db, **wanted):
    with runs_at(db) as runs:
        return page_of({"own": runs}, RunFilter(**wanted)).rows


@pytest.fixture
def many(db):
    """Run n took n seconds and cost 450 - n cents. Each tenth failed, and has an unknown cost."""
    database = open_database(db)
    with database.transaction():
        for n in range(450):
            save_run(database, RunInfo(f"run-{n}", f"Run {n}", created=n + 1, stepped=True))
            failed = n % 10 == 0
            cost = None if failed else (450 - n) / 100
            outcome = RunOutcome(faulty=failed, cost=cost, seconds=n, graph="ab"[n % 2])
            save_outcome(database, f"run-{n}", "error" if failed else "ok", 1, outcome)
    yield Runs.in_database(database)
    database.release()


def numbers(page):
    return [int(row.id.removeprefix("run-")) for row in page.rows]


def test_a_row_has_the_latest_turn_and_the_totals_of_all(db):
    talk(db, "ann", "Order 1", "And order 22")
    [row] = rows_at(db)
    assert (row.input, row.answer, row.turns) == ("And order 22", "Order 22 is on its way.", 2)
    assert (row.state, row.failure, row.is_named) == ("finished", None, False)
    assert (row.tokens, row.cost) == (2 * 40 * (7 + 12) + 80, pytest.approx(0.000736))
    assert row.seconds > 0 and row.size > 0
    with runs_at(db) as runs:
        assert room_in_use(runs.database) > row.size


def test_a_failure_brings_an_old_thread_to_the_top_and_leads_to_its_tool(tmp_path):
    db = str(tmp_path / "runs.sqlite")
    talk(db, "old", "Order 1")
    talk(db, "new", "Order 2")
    with Debugger(desk.graph, db) as debugger:
        debugger.open("old")
        debugger.send(ask("Order X"))
        debugger.run()
    first, _ = rows_at(db)
    assert (first.id, first.answer) == ("old", None)
    assert astuple(first.failure) == ("Turn 2 failed", "ValueError: X is no order number")
    with runs_at(db) as runs:
        tree = runs.sources[0].call_tree("old")
        assert tree.spans[failing_span(tree)].name == "find_order"
        assert failing_span(runs.sources[0].call_tree("new")) is None


def test_an_error_that_was_caught_is_not_taken_for_the_cause(tmp_path):
    def gives_up(state):
        with suppress(ValueError):
            desk.find_order.invoke({"number": "X"})
        raise KeyError("order")

    with Debugger(wired("START>a", a=gives_up).compile(), db := str(tmp_path / "runs.sqlite")) as debugger:
        debugger.start({"log": []})
        debugger.run()
    with runs_at(db) as runs:
        tree = runs.sources[0].call_tree(runs.find("last").id)
    assert {"a", "find_order"} < {span.name for span in tree.spans.values() if span.error}
    assert tree.spans[failing_span(tree)].name == "a"


def test_pages_follow_each_other_in_each_order_with_the_unknown_last(many):
    known = [n for n in range(450) if n % 10]
    for wanted, expected in (
        (RunFilter(), list(range(449, -1, -1))),
        (RunFilter(order="seconds", ascending=True), list(range(450))),
        (RunFilter(order="cost"), known + list(range(440, -1, -10))),
        (RunFilter(order="cost", ascending=True), known[::-1] + list(range(0, 450, 10))),
    ):
        pages = [page_of({"own": many}, wanted, number) for number in range(450 // PAGE)]
        assert [n for page in pages for n in numbers(page)] == expected
        assert [run.name for run in many.sources[0].runs(wanted)] == [f"Run {n}" for n in expected]
        assert [(page.total, page.has_more) for page in pages[-2:]] == [(450, True), (450, False)]
    assert page_of({"own": many}, RunFilter(), 99).number == 0


def test_filters_combine_and_a_run_whose_owner_died_counts_as_cut_off(many):
    save_status(many.database, "run-7", "running", "nobody")

    def page(**wanted):
        return page_of({"own": many}, RunFilter(**wanted))

    assert (page(faulty=True).total, page(status="ok").total, page(status="running").total) == (46, 404, 0)
    assert numbers(page(faulty=True, graph="b")) == numbers(page(status="cut_off")) == [7]
    assert page(status="cut_off").rows[0].failure.title == "Turn 1 was cut off"
    assert numbers(page(search="RUN 44", status="error")) == [440]
    assert (page(search="Run").total, page(search="Run").graphs) == (None, ["a", "b"])
    assert page(graph="a' OR '1'='1").rows == page(search='" OR *').rows == []


def test_a_place_that_cannot_be_read_is_named_and_the_others_are_listed(tmp_path):
    talk(own := str(tmp_path / "own.sqlite"), "first", "Order 1")
    with runs_at(own) as ours, runs_at(f"http://127.0.0.1:{free_port()}") as down:
        page = page_of({"down": down, "own": ours}, RunFilter())
    assert ([row.id for row in page.rows], page.total) == (["first"], 1)
    assert [one.startswith(f"Cannot connect to {down.label}") for one in page.unread] == [True]


def test_a_database_that_no_longer_opens_does_not_hide_the_users_own_runs(tmp_path):
    record(str(theirs := tmp_path / "theirs.sqlite"), desk.graph, ask("Order 2"))
    places, registry = Places(), Registry(OwnRuns())
    places.add(database := open_database(str(theirs), read_only=True))
    database.release()
    theirs.write_text("no database " * 100)
    try:
        with places.reading(registry) as (opened, unread):
            assert (list(opened), ["theirs.sqlite" in one for one in unread]) == ([OWN], [True])
    finally:
        registry.close_all()


def test_several_places_make_one_list(tmp_path):
    own, theirs = str(tmp_path / "own.sqlite"), str(tmp_path / "theirs.sqlite")
    talk(own, "first", "Order 1")
    record(theirs, desk.graph, ask("Order 2"), thread_id="second")
    time.sleep(0.01)
    talk(own, "third", "Order 333")
    with runs_at(own) as ours, runs_at(theirs) as others:
        page, by_cost = (
            page_of({"own": ours, "theirs": others}, wanted)
            for wanted in (RunFilter(), RunFilter(order="cost", ascending=True))
        )
    assert [(row.place, row.id) for row in page.rows] == [
        ("own", "third"),
        ("theirs", "second"),
        ("own", "first"),
    ]
    assert [(row.id, row.cost is None) for row in by_cost.rows] == [
        ("first", False),
        ("third", False),
        ("second", True),
    ]
    assert "only thread ids are searched" in page.limits[0]


def test_a_search_says_where_it_found_the_text(db):
    talk(db, "ann-17", "Order 1", "And order 22")
    found = {text: rows_at(db, search=text)[0] for text in ("its WAY", "and or", "grossenhain", "nn-1")}
    assert [row.found_in for row in found.values()] == ["answer", "input", "other", None]
    assert astuple(found["its WAY"].excerpt) == ("Order 22 is on ", "its way", ".")
    assert found["grossenhain"].excerpt.match == "Großenhain"


def test_an_excerpt_is_of_one_line_and_shows_no_part_of_a_key():
    long = excerpt_of(f"first\n{'ß' * 100} Nee\u0301dle\t{'y' * 300}\nlast", "NEÉDLE")
    assert astuple(long) == (f"…{'ß' * 39} ", "Neédle", f" {'y' * 159}…")
    assert "Zq7x" not in "".join(astuple(excerpt_of(f"{KEY} was refused", "refused")))
    assert excerpt_of(f"{KEY} was refused", "Zq7x") is None
