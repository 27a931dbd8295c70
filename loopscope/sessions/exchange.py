"""One exchange with the page: its new commands in, and what it has not yet seen out.

Commands are numbered, and sent again until they are acknowledged, so none is lost or run twice.
"""

import json
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any

from loopscope.sessions import commands, protocol
from loopscope.sessions.drawing import drawing_of, with_notes
from loopscope.sessions.protocol import Numbered, Reply, Request
from loopscope.sessions.registry import Registry
from loopscope.sessions.results import result_of, settled
from loopscope.sessions.viewers import Viewers

# These two only bound how long the page waits for a reply. It then asks again.
_WAIT_SECONDS = 0.08  # for a command to end, before the page is told that it is still running
_WORK_SECONDS = 0.1  # of describing steps, before the page is given what there is


def exchange(registry: Registry, viewers: Viewers, request: Request) -> Reply:
    session, tab = viewers.session, request.tab
    viewers.hear_from(tab)
    results = viewers.results.setdefault(tab, {})
    for number in request.received:
        results.pop(number, None)
    for numbered in request.commands:
        if viewers.accept(tab, numbered.number):
            results[numbered.number] = _carry_out(registry, viewers, tab, numbered)
            results[numbered.number].add_done_callback(lambda _: session.feed.wake())
    # Another process may be writing to this run. A page that has nothing yet was just loaded.
    refreshing = session.refresh() if request.idle or (tab and not request.entries) else settled(lambda: None)
    refreshing.add_done_callback(lambda _: session.feed.wake())

    def has_news() -> bool:
        asked = list(results.values())
        answered = any(one.done() for one in asked) if asked else not session.is_moving
        return answered and refreshing.done()

    session.feed.wait(has_news, _WAIT_SECONDS)
    # Results first: one is then never ahead of the state, nor the state ahead of the log.
    finished = {number: result_of(one.result) for number, one in list(results.items()) if one.done()}
    problem = result_of(refreshing.result).get("error") if refreshing.done() else None
    with session.reading:
        problem = result_of(partial(session.catch_up, request.shown, _WORK_SECONDS)).get("error") or problem
        drawing, log = drawing_of(session.topology(set(request.expanded))), session.log
        state = replace(
            session.state(),
            loading=None if problem else log.progress,
            problem=problem,
            elsewhere=not viewers.may_drive(tab),
        )
        return Reply(
            log.pool.items[request.items :],
            log.pool.markup[request.markup :],
            log.entries[request.entries :],
            log.spans.entries[request.spans :],
            None if drawing["key"] == request.drawing else with_notes(drawing, session.history.shape),
            finished,
            state,
        )


def as_json(reply: Reply) -> str:
    return json.dumps(reply, default=vars, separators=(",", ":"))


def _carry_out(registry: Registry, viewers: Viewers, tab: str, numbered: Numbered) -> Future[Any]:
    def carry_out() -> Any:
        return commands.carry_out(registry, viewers, tab, protocol.parse(protocol.COMMAND, numbered.command))

    done = settled(carry_out)
    return done.result() if not done.exception() and isinstance(done.result(), Future) else done
