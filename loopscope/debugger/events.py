"""What a run's owner tells the page, in order. Nothing else needs to look inside a run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import takewhile

from loopscope.debugger.breakpoints import Breakpoint
from loopscope.debugger.stop import Stop
from loopscope.history.history import History
from loopscope.model.events import CallEnded, StreamEnded, Token, WorkerEnded
from loopscope.model.steps import Step
from loopscope.stores.own.runs import RunInfo


@dataclass(frozen=True)
class StepSettled:
    """A step is stored with all its records. It comes after the step before it, and the step around it."""

    step: Step


@dataclass(frozen=True)
class StepChanged:
    """More is known of a settled step: its tasks have failed or asked, or its records came late."""

    step: Step


@dataclass(frozen=True)
class RunningTask:
    node: str
    namespace: str
    since: float  # time.monotonic()
    prompt: str = ""  # the file and line at which it waits for pdb


@dataclass(frozen=True)
class RunState:
    """Where a run stands. The steps that it names have been announced before it."""

    # These two hold the user's own values, which may not be comparable.
    info: RunInfo = field(compare=False)
    stop: Stop = field(compare=False)
    breakpoints: tuple[Breakpoint, ...]
    revision: int = 0  # changes whenever the run does, so that a command can name the state it is meant for
    busy: bool = False  # carrying out a command
    cancelling: bool = False
    held: tuple[Step, ...] = ()  # where a live stream is paused: several, if subgraphs run side by side
    running: tuple[RunningTask, ...] = ()
    waiting_for: str = ""  # what holds a command up, if it is not a running node


Event = StepSettled | StepChanged | Token | CallEnded | RunState


class Announcer:
    """Announces each step of a history once."""

    def __init__(self, history: History, emit: Callable[[Event], None]) -> None:
        self._history = history
        self._emit = emit
        self._announced: dict[str, Step] = {}
        self._streaming: set[str] = set()  # the model calls that have sent tokens, and not ended

    def streaming(self, event: Token | CallEnded | StreamEnded | WorkerEnded) -> None:
        """A call that was cut off never reports its end, so the stream's end stands for that."""
        if isinstance(event, Token):
            self._streaming.add(event.call)
            self._emit(event)
            return
        for call in self._streaming & {event.call} if isinstance(event, CallEnded) else set(self._streaming):
            self._streaming.remove(call)
            self._emit(CallEnded(call))

    def settled(self, step: Step) -> None:
        new = takewhile(lambda one: one.id not in self._announced, self._history.ancestors(step))
        for earlier in reversed(list(new)):
            self._announced[earlier.id] = earlier
            self._emit(StepSettled(earlier))

    def so_far(self) -> list[StepSettled]:
        return list(map(StepSettled, self._announced.values()))

    def everything(self) -> None:
        """For when nothing is being stored."""
        if len(self._announced) < len(self._history.order):
            for step in self._history.order:
                self.settled(step)

    def changed(self, step: Step) -> None:
        for one in self._history.enclosing(step):
            if one.id in self._announced:
                self._emit(StepChanged(one))

    def refresh(self) -> bool:
        """Read what another process has stored. Whether there was anything."""
        history = self._history
        steps, records, revised = len(history.order), len(history.journal.records), len(history.revised)
        history.refresh()
        recorded = {record.checkpoint_id for record in history.journal.records[records:]}
        recorded.update(step.id for step in history.revised[revised:])
        for step in (history.step(id) for id in recorded & self._announced.keys()):
            for affected in (step, *history.followers(step)):
                self.changed(affected)
        self.everything()
        return bool(recorded) or len(history.order) > steps
