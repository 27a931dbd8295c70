"""Carries out the page's commands. Those for the run go to its owner, and give a Future."""

from concurrent.futures import Future
from functools import partial
from typing import Any, assert_never

from loopscope.debugger import commands
from loopscope.debugger.breakpoints import Breakpoint, check_target
from loopscope.debugger.expressions import watched_value
from loopscope.debugger.failures import check_begun
from loopscope.debugger.stop import Stop
from loopscope.debugger.ways import check_pending_nodes
from loopscope.files.reader import parse_json
from loopscope.history.branches import branch_of, checked_name
from loopscope.history.questions import questions_at
from loopscope.history.status import status_of
from loopscope.model import edits
from loopscope.model.commands import FindStacks, Stack
from loopscope.model.errors import LoopscopeError
from loopscope.model.spans import ToolSpan
from loopscope.queries.cost import Costs, costs_of
from loopscope.queries.request_difference import request_difference
from loopscope.sessions import protocol
from loopscope.sessions.check_session import check
from loopscope.sessions.drawing import node_details
from loopscope.sessions.registry import Registry
from loopscope.sessions.results import in_background, result_of, then
from loopscope.sessions.saved_tests import plan_test, save_test
from loopscope.sessions.session import ASKING_SECONDS, Session
from loopscope.sessions.source_links import editor_address
from loopscope.sessions.states import place_of
from loopscope.sessions.trials import open_trial, reply_to_use, take_sample
from loopscope.sessions.viewers import Viewers
from loopscope.targets.answers import check_answer, typed_answer
from loopscope.targets.inputs import parse_input, parse_turn

_TAKEN = "Another tab is driving this run. Choose Take over to drive it from here."


def carry_out(registry: Registry, viewers: Viewers, tab: str, command: protocol.PageCommand) -> Any:
    session = viewers.session
    match command:  # any tab may give these
        case protocol.DescribeNode(scope=scope, name=name):
            return node_details(session.history.shape, session.design, scope, name)
        case protocol.ListTools():
            return sorted(session.shape.tool_names)
        case protocol.Unfold(items=items):
            return session.log.pool.unfolded(items)
        case protocol.AddUpCost():
            return in_background(partial(_costs, session))
        case protocol.Follow(text=text, at=at):
            return in_background(partial(session.follower.follow, text, at))
        case protocol.PrepareToFollow():
            return in_background(session.follower.prepare)
        case protocol.CompareRequest(span=span):
            return in_background(partial(request_difference, session.history, span))
        case protocol.ReadStore(skip=skip):
            return in_background(partial(session.store_contents, skip))
        case protocol.ReadStacks(span=span):
            return in_background(partial(_stacks, session, span))
        case protocol.OpenRun(run=run):
            return registry.open(run, session.preferences).id
        case protocol.Watch():
            return in_background(partial(_watch, session, command))
        case protocol.OpenTrial():
            return in_background(partial(open_trial, session, command))
        case protocol.Sample():
            return in_background(partial(take_sample, session, command))
        case protocol.Locate(file=file, line=line):
            return editor_address(file, line, session.source_folders())
        case protocol.Restart(text=text):
            return _restart(registry, session, text)
        case protocol.PlanTest(at=at, name=name, expect=expect):
            return in_background(partial(plan_test, session, at, name, expect))
        case protocol.SaveTest(at=at, name=name, expect=expect, replacing=replacing):
            return in_background(partial(save_test, session, at, name, expect, replacing))
        case protocol.Check(at=at):
            return in_background(partial(check, registry, session, at))
        case protocol.Control():
            return _control(session, command, "" if viewers.claim(tab) else _TAKEN)
        case protocol.TakeOver():
            return viewers.claim(tab, by_force=True)
    if not viewers.claim(tab):
        raise LoopscopeError(_TAKEN)
    match command:
        case protocol.Pause():
            return session.pause()
        case protocol.Detach():
            return session.detach()
        case protocol.Cancel():
            return session.cancel()
        case protocol.AgreeToNewWorker():
            return session.agree_to_a_new_worker()
        case protocol.EndWorker():
            return session.end_worker()
        case protocol.AdmitEditor():
            return session.admit_editor()
        case protocol.SetBreakpoint():
            return _set_breakpoint(session, command)
        case protocol.Preview(at=at, change=change):
            return session.driven.send(commands.Preview(edit_of(change) if change else None, at))
        case protocol.Retry(at=at, confirmed=confirmed):
            return _move(session, commands.Retry(at, confirmed), command.revision)
        case protocol.Rerun(at=at):
            return _move(session, commands.Rerun(at), command.revision)
        case protocol.Fork(at=at, change=change):
            return _move(session, commands.Fork(edit_of(change), at), command.revision)
        case protocol.UseSample():
            return _move(session, reply_to_use(session, command), command.revision)
        case protocol.NameBranch():
            return _name_branch(session, command)
        case protocol.Answer():
            return _answer(session, command)
        case protocol.Send():
            return _send(session, command)
        case protocol.Reload():
            return _reload(session, command)
        case _:
            assert_never(command)


def _move(session: Session, command: commands.RunCommand, revision: int) -> Future[Any]:
    session.notice = ""
    return then(session.driven.send(command, revision), _shown)


def _shown(ending: Stop | commands.Plan) -> protocol.Place | commands.Plan:
    """A Place, or a Plan that the user must confirm."""
    if isinstance(ending, commands.Plan):
        return ending
    check_begun(ending)
    return place_of(ending)


def _control(session: Session, command: protocol.Control, refusal: str) -> Future[Any]:
    control = commands.Control(
        command.verb, command.at, command.toward, command.ahead, refusal, command.confirmed
    )
    if session.run:
        session.notice = ""
    return then(session.control(control, command.revision), _shown)


def _watch(session: Session, command: protocol.Watch) -> list[list[protocol.Result]]:
    """For each step, the result of each expression."""
    history = session.history
    return [
        [result_of(partial(watched_value, history, step, expression)) for expression in command.expressions]
        for step in map(history.step, command.steps)
    ]


def _costs(session: Session) -> Costs:
    with session.reading:  # the spans of another program's thread are worked out under this lock
        return costs_of(session.history)


def _stacks(session: Session, id: int) -> list[Stack]:
    span, driver = session.history.journal.spans.open.get(id), session.owner.driver
    if span is None or driver is None:
        raise LoopscopeError("That call is not running now, so it has no stack.")
    tool = (span.name, span.call_id) if isinstance(span, ToolSpan) else None
    stacks: list[Stack] = driver.ask(FindStacks(span.task, tool), seconds=ASKING_SECONDS)
    return stacks


def _name_branch(session: Session, command: protocol.NameBranch) -> Future[None]:
    history = session.history
    branch = branch_of(history, history.step(command.at))
    return session.driven.send(
        commands.NameBranch(branch.first.id, checked_name(history, branch, command.name))
    )


def _answer(session: Session, command: protocol.Answer) -> Future[Any]:
    history = session.history
    asked = {question.key: question for question in questions_at(history, history.step(command.at))}
    answers: dict[str, Any] = dict(command.answers)  # the run refuses a key that it does not ask for
    for key in asked.keys() & answers.keys():
        answers[key] = typed_answer(asked[key].value, asked[key].schema, answers[key])
        check_answer(asked[key].schema, answers[key])
    return _move(session, commands.Answer(answers, command.at, command.confirmed), command.revision)


def _send(session: Session, command: protocol.Send) -> Future[Any]:
    history, input = session.history, parse_turn(session.loaded, command.text)
    after = history.root_of(history.step(command.at)) if command.at else session.here
    if after and status_of(history, after).reason != "finished":  # a new input would drop its pending tasks
        raise LoopscopeError("The run has not finished at this step. Continue it, then send the message.")
    begin = commands.Begin(input, after.id if after else None, may_wait=session.loaded.has_own_code)
    return _move(session, begin, command.revision)


def _reload(session: Session, command: protocol.Reload) -> Future[None]:
    history = session.history
    shown = history.step(command.at) if command.at else None

    def reloaded(_: None) -> None:
        session.notice = "Reloaded. Steps from here on run the new code."
        if shown and (history.followers(shown) or not history.next(shown)):
            session.notice = (
                "Reloaded. To run the new code from a recorded step, show it and choose Rerun from here."
            )
        try:
            if shown:
                check_pending_nodes(history, shown)
        except LoopscopeError as error:
            session.notice = f"Reloaded. {error}"
        session.notice = f"{session.notice} {session.handover}".strip()

    session.notice = ""
    return then(session.reload(command.revision), reloaded)


def _set_breakpoint(session: Session, command: protocol.SetBreakpoint) -> Future[None]:
    when = (command.when or "").strip() or None
    point = Breakpoint(command.kind, command.target, tuple(command.path), when, command.enabled)
    is_listed = any(point.key == other.key for other in session.breakpoints)
    if not (command.remove or is_listed or (command.anyway and command.target.strip())):
        check_target(point, session.shape, may_be_unknown=False)
    return session.set_breakpoint(point, remove=command.remove)


def _restart(registry: Registry, session: Session, text: str | None) -> str:
    """A new run of the same target, with the same input unless another is given."""
    info = session.info
    target = registry.loader.current(session.loaded, info.config, info.context)
    input = session.first_input() if text is None else parse_input(target, text)
    return registry.start(target, session.preferences, input, info.config, info.context).id


def edit_of(change: protocol.Change) -> edits.Edit:
    match change:
        case protocol.SetKey(key=key, text=text):
            return edits.RetypeValue(key, parse_json(text, "The value"))
        case protocol.DeleteMessage(index=index):
            return edits.DropMessage(index)
        case protocol.Repair():
            return edits.RepairMessages()
        case protocol.EditMessage():
            content = change.content if change.blocks is None else parse_json(change.blocks, "The content")
            arguments = {
                id: parse_json(text, "The text of the arguments") for id, text in change.args.items()
            }
            return edits.ChangeMessage(
                change.index, content, arguments, retyped=True, tool_names=change.tools
            )
