"""Answers the requests of the list of runs."""

import json
from dataclasses import replace
from typing import Any

from loopscope.queries.run_list import RunRow, page_of
from loopscope.queries.runs import merged
from loopscope.sessions.listed_tests import plan_test_of_run, save_test_of_run, zipped_tests_of_runs
from loopscope.sessions.protocol import parse
from loopscope.sessions.registry import Registry
from loopscope.stores.own.deletion import room_in_use
from loopscope.web.runs import protocol
from loopscope.web.runs.places import OWN
from loopscope.web.workspace import Workspace


def answer(space: Workspace, body: Any) -> bytes:
    request = parse(protocol.REQUEST, body)
    space.registry.hear_from_a_page()
    if isinstance(request, protocol.DownloadTests):
        return zipped_tests_of_runs(space.registry, {test.id: test.name for test in request.tests})
    return json.dumps(_result(space, request), default=vars, separators=(",", ":")).encode()


def _result(space: Workspace, request: protocol.Request) -> Any:
    registry = space.registry
    match request:
        case protocol.ListRuns():
            return _listing(space, request)
        case protocol.ListAll(wanted=wanted):
            runs = (one.summary for one in merged(registry.listed().sources, wanted.filter()))
            return [protocol.Chosen(OWN, run.thread_id, run.outcome.last_input or run.name) for run in runs]
        case protocol.Rename():
            registry.rename(request.id, request.name)
        case protocol.Delete():
            return registry.delete(*request.ids)
        case protocol.PlanTest():
            return plan_test_of_run(registry, request.id, request.taken)
        case protocol.SaveTest(test=test):
            save_test_of_run(registry, test.id, test.name)
    return None


def _listing(space: Workspace, request: protocol.ListRuns) -> protocol.Listing:
    registry = space.registry
    with space.places.reading(registry, request.wanted.place) as (places, unread):
        page = page_of(places, request.wanted.filter(), request.page)
    page = replace(page, unread=[*unread, *page.unread])
    if OWN not in places:
        return protocol.Listing(page, "", 0)
    rows = [_as_this_process_knows_it(registry, row) if row.place == OWN else row for row in page.rows]
    return protocol.Listing(replace(page, rows=rows), places[OWN].label, room_in_use(registry.runs.database))


def _as_this_process_knows_it(registry: Registry, row: RunRow) -> RunRow:
    """A program's call is stored as running for as long as it lasts, though a breakpoint may hold it."""
    notes, live = [row.note], registry.program and registry.program.catalog.rows.get(row.id)
    if live and live.status == "paused":
        row, notes = replace(row, status="waiting", state="paused"), [f"Your program is {live.detail}."]
    if registry.runs.holding(row.id).is_in_memory:
        notes.append("Kept in memory only.")
    return replace(row, note=" ".join(filter(None, notes)))
