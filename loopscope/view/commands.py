"""What the page can ask of a session. Each command is one function in a table."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from loopscope.debugger import edits
from loopscope.debugger.breakpoints import Breakpoint
from loopscope.debugger.forks import restart_warnings
from loopscope.debugger.resuming import check_pending_nodes
from loopscope.debugger.stepping import Command
from loopscope.errors import LoopscopeError
from loopscope.findings.repair import repaired
from loopscope.history.steps import Snapshot, Step
from loopscope.loops.providers import providers_in
from loopscope.plain import with_edits
from loopscope.reading import parse_json
from loopscope.structure.wiring import Wiring
from loopscope.targets.inputs import fitted_answer, json_or_text, parse_input, parse_turn
from loopscope.targets.target import reloaded
from loopscope.view.drawing import node_details
from loopscope.view.session import Session
from loopscope.view.sessions import Sessions, begin

Request = Mapping[str, Any]


def _go(session: Session, request: Request) -> Step:
    """Commands act at the step that they name, or else where the run is."""
    run = session.driven
    session.notice = ""
    if request.get("at"):
        run.goto(request["at"])
    return run.here


def _advance(command: Command, session: Session, request: Request) -> None:
    _go(session, request)
    design = session.design
    if session.driven.stop.reason == "error" and design and providers_in(design):
        reload(session)  # the user may have added a key or a package since
    if session.driven.advance(command).reason in ("error", "interrupt", "cancelled"):
        session.queue.drop_waiting()  # clicks that were meant as steps must not become retries


def _answer(session: Session, request: Request) -> None:
    _go(session, request)
    asked = {question.id: question.value for question in session.driven.stop.interrupts}
    answers = {
        id: fitted_answer(asked.get(id), json_or_text(text)) for id, text in request["answers"].items()
    }
    session.driven.answer(answers)


def _send(session: Session, request: Request) -> None:
    run = session.driven
    assert session.target
    if run.stop.checkpoint_id:
        _go(session, request)
    begin(session, parse_turn(session.target, request["text"]))


def _edit(
    session: Session, step: Step, change: Request, state: Snapshot, wiring: Wiring
) -> Mapping[str, Any]:
    kind = change["kind"]
    if kind == "state":
        value = with_edits(state.values.get(change["key"]), parse_json(change["text"], "The value"))
        return edits.checked_values(wiring.graph, state, {change["key"]: value})
    if kind == "delete":
        return edits.with_message_deleted(state, change["index"])
    if kind == "repair":
        complete = not any(wiring.tools(node) for node in state.next)
        mended = repaired(state.messages, complete=complete)
        if mended == state.messages or state.messages_key is None:
            raise LoopscopeError(
                "The stored messages need no repair here. Correct the hook or prompt instead."
            )
        form = state.values[state.messages_key][0]
        return {state.messages_key: [edits.in_form_of(form, message) for message in mended]}
    content, message = change.get("content"), state.messages[change["index"]]
    if change.get("blocks") is not None:
        content = with_edits(message.content, parse_json(change["blocks"], "The content"))
    before = {call["id"]: call["args"] for call in getattr(message, "tool_calls", ())}
    arguments = {
        id: with_edits(before.get(id), parse_json(text, "The text of the arguments"))
        for id, text in change.get("args", {}).items()
    }
    return edits.with_message_edited(state, change["index"], content, arguments)


def _plan(session: Session, request: Request) -> dict[str, Any]:
    step = session.history.step(request["at"])
    if request["change"]["kind"] == "rerun":
        check_pending_nodes(session.history, step)
        warnings = list(restart_warnings(session.history, session.history.root_of(step)))
        return {"next": session.history.next(step), "warnings": warnings}
    fork = session.driven.plan_fork(step, partial(_edit, session, step, request["change"]))
    return {"next": fork.next, "warnings": fork.warnings}


def _fork(session: Session, request: Request) -> None:
    if request["change"]["kind"] == "rerun":
        _advance("step", session, request)
    else:
        step = session.history.step(request["at"])
        session.driven.fork(step, partial(_edit, session, step, request["change"]))


def reload(session: Session) -> None:
    run, old = session.driven, session.target
    assert old
    session.target = reloaded(old, run.info.config, run.info.context)
    run.reload(Wiring(session.target.graph))
    session.target.acquire(session.id)
    old.release(session.id)


def _reload(session: Session, request: Request) -> None:
    reload(session)
    session.notice = "Reloaded. Steps from here on run the new code."
    if request.get("at"):
        step = session.history.step(request["at"])
        if session.history.followers(step) or not session.history.next(step):
            session.notice = (
                "Reloaded. To run the new code from a recorded step, show it and choose Rerun from here."
            )
        try:
            check_pending_nodes(session.history, step)
        except LoopscopeError as error:
            session.notice = f"Reloaded. {error}"


def _pause(session: Session, request: Request) -> None:
    session.queue.drop_waiting()
    if session.queue.busy:
        session.driven.pause()


def _cancel(session: Session, request: Request) -> None:
    session.queue.drop_waiting()
    if session.queue.busy:
        session.queue.cancelling = True
        session.driven.cancel()


def _set_breakpoint(session: Session, request: Request) -> None:
    place = (request["kind"], request.get("target", ""), tuple(request.get("path", ())))
    if request.get("remove"):
        session.driven.breakpoints.remove(*place)
    else:
        when = (request.get("when") or "").strip() or None
        session.driven.breakpoints.set(Breakpoint(*place, when, request.get("enabled", True)))


def restart(sessions: Sessions, session: Session, request: Request) -> str:
    """A new run of the same target, with the same input unless another is given."""
    run, target = session.driven, session.target
    assert target
    target = target.current(run.info.config, run.info.context)
    input = parse_input(target, request["text"]) if "text" in request else session.first_input()
    return sessions.start(target, session.preferences, input, run.info.config, run.info.context).id


def _node(session: Session, request: Request) -> dict[str, Any]:
    return node_details(session.history.wiring, session.design, request["scope"], request["name"])


def _tools(session: Session, request: Request) -> list[str]:
    return sorted({name for _, inner in session.driven.wiring.walk() for name in inner.all_tools})


Handler = Callable[[Session, Request], Any]
# These change the run, one after another, on the session's own thread.
QUEUED: dict[str, Handler] = {
    "step": partial(_advance, "step"),
    "into": partial(_advance, "into"),
    "out": partial(_advance, "out"),
    "continue": partial(_advance, "continue"),
    "answer": _answer,
    "send": _send,
    "plan": _plan,
    "fork": _fork,
    "reload": _reload,
}
# These act at once, even while a node is running.
URGENT: dict[str, Handler] = {"pause": _pause, "cancel": _cancel, "breakpoint": _set_breakpoint}
# Any tab may ask these.
QUESTIONS: dict[str, Handler] = {
    "node": _node,
    "tools": _tools,
    "unfold": lambda session, request: session.log.pool.whole[request["item"]],
}
