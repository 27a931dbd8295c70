"""Mounts the list of runs, and carries out those of its actions that change the rest of the page."""

from dataclasses import asdict

from loopscope.files.paths import COMPONENTS
from loopscope.queries.run_list import failing_span
from loopscope.sessions.protocol import parse
from loopscope.sessions.second_run import SecondRun
from loopscope.web import state
from loopscope.web.component import component
from loopscope.web.runs import protocol
from loopscope.web.runs.openers import opener_dialog
from loopscope.web.workspace import Workspace

_KEY = "runs"


def panel(space: Workspace) -> None:
    def act() -> None:
        # A click has a number, so that the same one twice is a change, and an old one is not done again.
        sent = (state.value(_KEY) or {}).get("action")
        if sent and sent["number"] != space.last_action:
            space.last_action = sent["number"]
            space.attempt(lambda: _carry_out(space, parse(protocol.ACTION, sent["action"])))

    session = space.session
    shown = (space.places.place_of(session.history.database), session.info.thread_id) if session else None
    data = protocol.ListData(space.id, space.places.names(), shown)
    mount = component("runs/list", _stylesheet)
    mount(key=_KEY, data=asdict(data), on_action_change=act, on_redraw_change=lambda: None)
    opener_dialog(space)


def _carry_out(space: Workspace, action: protocol.Action) -> None:
    match action:
        case protocol.OpenRun(run=run):
            at = _failure_in(space, run) if action.at_failure else None
            _open(space, run)
            space.at, space.find = at, action.find
            state.switch_view("Debug")
        case protocol.CompareRuns(a=a, b=b):
            _open(space, a)
            space.second_run = SecondRun(b.id, database=space.places.database(b.place))
            state.switch_view("Compare")
        case protocol.ShowOpener():
            space.opener = action.opener
        case protocol.ClosePlace():
            space.places.close(action.place)


def _open(space: Workspace, run: protocol.RunAt) -> None:
    if database := space.places.database(run.place):
        space.show(space.registry.inspect(database, run.id, space.preferences))
    else:
        space.open_run(run.id)


def _failure_in(space: Workspace, run: protocol.RunAt) -> int | None:
    with space.places.reading(space.registry, run.place) as (places, _):
        found = places[run.place].find(run.id)
        return failing_span(found.source.call_tree(found.id))


def _stylesheet() -> str:
    return "\n".join(
        (COMPONENTS / file).read_text(encoding="utf-8") for file in ("base.css", "runs/list.css")
    )
