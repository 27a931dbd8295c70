"""One exchange with the page: its new commands in, and what it has not yet seen out.

Commands are numbered, and sent again until they are acknowledged, so none is lost or run twice.
"""

import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from loopscope.view import commands
from loopscope.view.drawing import drawing_of
from loopscope.view.outcomes import outcome_of
from loopscope.view.sessions import Sessions, Watch

_WAIT_SECONDS = 0.08  # for a command to end, before the page is told that it is still running
_WORK_SECONDS = 0.1  # of describing steps, before the page is given what there is
_TAKEN = "Another tab is driving this run. Choose Take over to drive it from here."


def exchange(sessions: Sessions, watch: Watch, request: Mapping[str, Any]) -> dict[str, Any]:
    session, tab = watch.session, str(request["tab"])
    watch.heard = time.monotonic()
    if watch.driver == tab:
        watch.driver_heard = watch.heard
    results = watch.results.setdefault(tab, {})
    for number in request.get("received", ()):
        results.pop(number, None)
    for command in request.get("commands", ()):
        if command["number"] > watch.accepted.get(tab, 0):
            watch.accepted[tab] = command["number"]
            _accept(sessions, watch, tab, command)
    session.queue.wait(_WAIT_SECONDS)
    idle = bool(request.get("idle"))
    # In this order: a result is then never ahead of the state, nor the state ahead of the log.
    finished, state = dict(results), session.state()
    problem = outcome_of(partial(_catch_up, watch, request.get("shown"), idle)).get("error")
    with session.reading:
        drawing = drawing_of(session.topology(set(request.get("expanded", ()))))
        log = session.log
        return {
            "items": log.pool.items[request.get("items", 0) :],
            "markup": log.pool.markup[request.get("markup", 0) :],
            "entries": log.entries[request.get("entries", 0) :],
            "drawing": None if drawing["key"] == request.get("drawing") else drawing,
            "results": finished,
            "state": {
                **state,
                "loading": None if problem else log.progress,
                "problem": problem,
                "elsewhere": not watch.may_drive(tab),
                "changed": session.target.changed_files() if session.target else [],
            },
        }


def _catch_up(watch: Watch, shown: str | None, idle: bool) -> None:
    session = watch.session
    if idle and session.run is None:  # another program may be writing to this thread
        session.history.refresh()
        session.log.revisit(session.history.head())
    session.catch_up(shown, _WORK_SECONDS)


def _accept(sessions: Sessions, watch: Watch, tab: str, command: Mapping[str, Any]) -> None:
    session, name = watch.session, command["do"]
    report = partial(watch.results[tab].__setitem__, command["number"])
    if name in commands.QUESTIONS:
        report(outcome_of(partial(commands.QUESTIONS[name], session, command)))
    elif name == "restart":
        report(outcome_of(partial(commands.restart, sessions, session, command)))
    elif name != "take over" and not watch.may_drive(tab):
        report({"error": _TAKEN})
    else:
        watch.driver, watch.driver_heard = tab, time.monotonic()
        if name in commands.QUEUED:
            session.queue.submit(partial(commands.QUEUED[name], session, command), report)
        elif name in commands.URGENT:
            report(outcome_of(partial(commands.URGENT[name], session, command)))
        else:
            report({"value": None})
