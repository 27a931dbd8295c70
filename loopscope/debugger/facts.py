"""Answers the stepping machine's questions from a run's history and breakpoints."""

from collections.abc import Callable

from loopscope.analysis.findings import Findings
from loopscope.debugger import ways
from loopscope.debugger.breakpoints import Breakpoint, Breakpoints, Hit
from loopscope.debugger.stop import StopReason
from loopscope.history.branches import is_an_end
from loopscope.history.history import History
from loopscope.history.status import status_of
from loopscope.model.steps import Step


class RecordedFacts:
    """See `machine.Facts` for what each method means."""

    def __init__(
        self,
        history: History,
        findings: Findings,
        breakpoints: Breakpoints,
        holds: Callable[[Step, str], bool],
    ) -> None:
        """`holds` tries a breakpoint's condition at a step."""
        self._history = history
        self._findings = findings
        self._breakpoints = breakpoints
        self._holds = holds

    def enclosing(self, step: Step) -> list[Step]:
        return self._history.enclosing(step)

    def follower(self, step: Step, toward: Step | None) -> Step | None:
        history = self._history
        # A subgraph that remembers goes on from its last step when it is next called.
        followers = [later for later in history.followers(step) if later.owner == step.owner]
        if followers and step == toward and is_an_end(history, step):
            return None
        if len(followers) < 2:
            return next(iter(followers), None)
        ends = [*([toward] if toward else []), *reversed(history.order)]
        branches = (history.ancestors(end) for end in ends if end.namespace == step.namespace)
        return next(later for branch in branches for later in branch if later in followers)

    def led_to(self, step: Step) -> Step | None:
        return self._history.led_to(step)

    def subgraphs(self, step: Step) -> list[Step]:
        firsts: dict[str, Step] = {}
        for child in self._history.children(step):
            firsts.setdefault(child.namespace, child)
        return list(firsts.values())

    def is_shown(self, step: Step) -> bool:
        return self._history.is_shown(step)

    def next(self, step: Step) -> tuple[str, ...]:
        return self._history.next(step)

    def status(self, step: Step) -> StopReason:
        return status_of(self._history, step).reason

    def breakpoint_at(self, step: Step) -> Hit | None:
        hit = self._breakpoints.hit(self._history, self._findings, step, self._holds)
        # The end of a run is shown as the end, whatever breakpoints its last node has.
        return hit if hit and (step.namespace or self._history.next(step)) else None

    def breakpoint_inside(self, place: Breakpoint) -> Hit | None:
        return self._breakpoints.hit_inside(place)

    def is_open(self, step: Step) -> bool:
        return ways.is_open(self._history, step)

    def stuck_beside(self, step: Step) -> bool:
        return any(
            not task.finished and not task.handled and (task.raised or task.interrupts)
            for task in ways.tasks_beside(self._history, step)
        )

    def would_repeat(self, step: Step) -> bool:
        return bool(ways.way_on(self._history, step).repeats(self._history))
