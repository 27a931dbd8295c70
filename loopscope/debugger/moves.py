"""What each command that moves a run does. The owner calls these, once it may."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from loopscope.debugger import commands
from loopscope.debugger.answers import NOT_ASKED_AGAIN, Delivery
from loopscope.debugger.commands import Plan
from loopscope.debugger.drive import Drive
from loopscope.debugger.failures import check_begun
from loopscope.debugger.goals import Goal, Verb
from loopscope.debugger.machine import Go, Halt, Machine
from loopscope.debugger.position import STALE, Position
from loopscope.debugger.repeats import reply_warnings, tool_warnings
from loopscope.debugger.repetition import SERVED, TriedReply
from loopscope.debugger.returning import edit_for, return_to, return_warnings
from loopscope.debugger.stop import Stop
from loopscope.debugger.ways import (
    Way,
    check_pending_nodes,
    cut_off_warnings,
    is_open,
    resume_warnings,
    way_again,
    way_on,
)
from loopscope.history.history import History
from loopscope.history.status import position_of
from loopscope.model.errors import LoopscopeError
from loopscope.model.journal import Tried
from loopscope.model.spans import ModelSpan
from loopscope.model.steps import Step
from loopscope.stores.own.runs import RunInfo, WaitingInput, save_run
from loopscope.values.messages import describe_input


class Moves:
    """Holds no state of its own. It turns each command into calls of the machine and the drive."""

    def __init__(self, history: History, machine: Machine, drive: Drive, position: Position) -> None:
        self._history = history
        self._machine = machine
        self._drive = drive
        self._position = position

    def advance(self, verb: Verb) -> Stop:
        """A control from a program, which has no step in view but its last stop."""
        history, position = self._history, self._position
        here = position.step(None)
        root, verb = history.root_of(here), "step" if verb == "out" and not here.owner else verb
        live = self._machine.stands_at(root)
        if position.unseen and not (live or history.followers(root)) and position.status(root) != "step":
            return self.stop_at(Halt(root))
        # A step that the stream is held at has not run, so its state need not be read.
        is_held = here.id in self._machine.held and position.stop.reason != "error"
        runs_again = position.rewound or (not is_held and position.status(here) == "error")
        if not runs_again and (here.owner or history.followers(here)):
            decision = self._machine.control(verb, here)
            return self.stop_at(decision) if isinstance(decision, Halt) else self.go(decision)
        reason = position.stop.reason
        if reason == "finished" or (reason == "interrupt" and not position.rewound):
            return position.stop
        return self.go(Go(Goal.of(verb, here), here, resume=position.rewound or not live))

    def go(self, go: Go) -> Stop:
        if not go.resume:
            return self._drive.go_on(go.goal, go.step)
        self._drive.close()
        return self._drive.resume(way_on(self._history, go.step), go.goal, go.step)

    def retry(self, command: commands.Retry, before: Callable[[], None]) -> Stop | Plan:
        history, step = self._history, self._position.step(command.at)
        if self._position.status(step) != "error":
            raise LoopscopeError("Nothing has failed at this step, so there is nothing to retry.")
        way = way_on(history, step)
        repeats = [*way.repeats(history), *cut_off_warnings(history, step), *tool_warnings(history, way)]
        if repeats and not command.confirmed:
            return Plan(history.next(way.step), tuple(repeats))
        self._drive.close()
        before()
        stop = self.go(Go(Goal.of("step", step), step, resume=True))
        return self._position.arrive(
            replace(stop, note="It ran again, and failed.") if stop.reason == "error" else stop
        )

    def rerun(self, step: Step) -> Stop:
        self._drive.close()
        stop = self._drive.resume(way_again(self._history, step), Goal.of("step", step), step)
        return self._position.arrive(stop)

    def use_reply(self, command: commands.UseReply) -> Stop | Plan:
        history, drive, step = self._history, self._drive, self._position.step(command.at)
        call, root = history.journal.of(step.id, ModelSpan)[command.call], history.root_of(step)
        if not call.place:
            raise LoopscopeError("An earlier Loopscope recorded this call. Rerun its step, then try again.")
        way, server = way_again(history, root), TriedReply(history, step, call, command.reply)
        if (warnings := reply_warnings(history, step, call, server)) and not command.confirmed:
            return Plan(history.next(root), warnings)
        drive.close()
        known = len(history.order)
        stop = drive.resume(way, Goal.of("step", root), root, repetition=server)
        while stop.reason == "breakpoint" and not server.is_used:  # the user has passed these already
            stop = drive.go_on(Goal.of("step", root), history.step(stop.checkpoint_id or ""))
        server.withdraw()
        first = next((one for one in history.order[known:] if not one.namespace), root)
        if not server.is_used:
            note = f"{call.node} did not make that call this time, so the reply was not used."
            return self._position.arrive(replace(stop, note=note))
        history.journal.add(Tried(first.id, call.node, history.journal.store(command.request)))
        history.journal.flush()
        drive.announcer.changed(first)
        return self._position.arrive(stop)

    def begin(self, command: commands.Begin, once_saved: Callable[[], None]) -> Stop:
        drive, history, position = self._drive, self._history, self._position
        after = history.root_of(position.step(command.at)) if position.stop.checkpoint_id else None
        drive.close()
        # A new turn also loads the state, which builds the user's objects in it.
        runs_code = drive.graph.shape.runs_own_code_for(command.input) or (after and history.names_classes())
        waits = command.may_wait and runs_code
        waiting = WaitingInput(command.input, after.id if after else None) if waits else None
        drive.info = replace(drive.info, waiting=waiting)
        if after is None:
            drive.info = replace(drive.info, name=describe_input(command.input))
        save_run(history.database, drive.info)
        if after:  # runs that were never stepped are swept away, and this one has a past
            drive.mark_stepped()
        once_saved()
        if waiting:
            return drive.stops.stored(after) if after else Stop("step", history.thread_id)
        return drive.begin(command.input, after)

    def begin_waiting(self, waiting: WaitingInput) -> Stop:
        """If the graph refuses the input, it goes on waiting: other code or another context may take it."""
        known = len(self._history.order)
        try:
            stop = self.begin(commands.Begin(waiting.input, waiting.after), lambda: None)
            check_begun(stop)
            return stop
        finally:
            if len(self._history.order) > known:
                self._drive.mark_stepped()
            else:
                self.revise(lambda info: replace(info, waiting=waiting))

    def revise(self, change: Callable[[RunInfo], RunInfo]) -> None:
        self._drive.info = change(self._drive.info)
        if self._position.stop.checkpoint_id or self._drive.info.waiting:
            save_run(self._history.database, self._drive.info)

    def answer(self, command: commands.Answer) -> Stop | Plan:
        drive, history, shown = self._drive, self._history, self._position.step(command.at)
        if command.at is None and self._position.unseen:
            self._position.arrive(drive.stops.stored(position_of(history)))
            raise LoopscopeError(STALE)
        delivery = Delivery(history, shown, command.answers, replay=command.replay)
        if not command.confirmed and (warnings := delivery.warnings()):
            return Plan(history.next(delivery.way.step), tuple(warnings))
        drive.close()
        if delivery.way.afresh:
            origin = delivery.way.step
            served = drive.repetition_for(delivery.way, shown)
            self._position.arrive(drive.resume(delivery.way, Goal.of("step", origin), origin, None, served))
        while delivery.undelivered:
            asking, answers = delivery.next_round(history.root_of(self._position.step(None)))
            if not answers or (delivery.way.afresh and self._position.stop.reason in ("error", "cancelled")):
                note = ". ".join(filter(None, [self._position.stop.note.rstrip("."), NOT_ASKED_AGAIN]))
                return self._position.arrive(replace(self._position.stop, note=note))
            drive.close()
            # In the end it pauses as Step does from where it was answered. Until then it runs on.
            depth = (delivery.way.step if delivery.undelivered else shown).depth
            level = next(step for step in history.enclosing(asking) if step.depth <= depth)
            self._position.arrive(drive.resume(Way(asking), Goal.of("step", level), asking, answers))
        return self._position.stop

    def fork(self, command: commands.Fork) -> Stop:
        drive, step = self._drive, self._position.step(command.at)
        plan = partial(drive.plan, step, command.edit, command.recorded)
        fork = plan()  # first, so that a refused edit leaves the held stream alone
        if not is_open(self._history, step):
            twin = return_to(self._history, drive, self._position, step)
            plan = partial(drive.plan, twin, edit_for(self._history, command.edit, step, twin))
            fork = plan()
        known = len(self._history.order)
        drive.close()
        if len(self._history.order) != known:  # a sibling went on meanwhile; a fork must be the newest
            fork = plan()
        return self._position.arrive(drive.stops.stored(drive.commit(fork)))

    def preview(self, command: commands.Preview) -> Plan:
        history, step = self._history, self._position.step(command.at)
        if command.edit:
            fork = self._drive.plan(step, command.edit)
            if not is_open(history, step):
                return Plan(fork.planned.next, (*fork.warnings(), *return_warnings(history, step)))
            way = Way(step, afresh=True)
            tools = tool_warnings(history, way, fork.planned.next, self._drive.repetition_for(way, step))
            return Plan(fork.planned.next, (*fork.warnings(), *resume_warnings(history, step), *tools))
        way = way_again(history, step)
        check_pending_nodes(history, way.step)
        served = self._drive.repetition_for(way, step)
        tools = tool_warnings(history, way, served=served)
        warnings = (
            *way.repeats(history),
            *[SERVED] * bool(served and served.calls),
            *resume_warnings(history, way.step),
            *tools,
        )
        return Plan(history.next(way.step), warnings)

    def goto(self, checkpoint_id: str) -> Stop:
        history, step, now = self._history, self._history.step(checkpoint_id), self._position.stop
        stop = now if checkpoint_id == now.checkpoint_id else self._drive.stops.stored(step)
        self._position.arrive(stop)
        followers = (
            (outer, later) for outer in history.enclosing(step) for later in history.followers(outer)
        )
        self._position.rewound = any(later.owner == outer.owner for outer, later in followers)
        return stop

    def stop_at(self, halt: Halt) -> Stop:
        """Describe a recorded step. The run stays where it is."""
        stop, now = self._drive.stops.recorded(halt), self._position.stop
        same = stop.checkpoint_id == now.checkpoint_id and stop.reason == now.reason
        return replace(now, note=stop.note) if same else stop  # which has the live exception
