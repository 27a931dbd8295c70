"""Decides what each control does: where it moves, what it lets run, and where it stops.

This is the only place that decides. It has no thread, clock or database: it asks `Facts` about recorded
steps, is told what a live stream does, and answers with the steps that may go on. Recorded and live steps
meet the same goal and the same breakpoints, and a step that it has not released stays held.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from loopscope.debugger.breakpoints import Breakpoint, Hit
from loopscope.debugger.goals import ANY_STEP, Goal, Verb
from loopscope.debugger.stop import StopReason
from loopscope.model.namespaces import Namespace
from loopscope.model.steps import Step

STEP_CAP = 200
NOT_SEEN = "The run stopped here before your next click could see it, so that click was not used."
FAILED = "This step has failed, so nothing was run. Retry runs its failed nodes again."
WOULD_REPEAT = "Going on from here would run recorded nodes again. Choose Rerun from here."
OVERTAKEN = "LangGraph cancelled the paused subgraph: a node beside it failed, or its time ran out."
NO_WORKER = "That subgraph cannot start while paused ones hold every worker. Step this one to its end first."


class Facts(Protocol):
    """What is recorded of a run."""

    def enclosing(self, step: Step) -> list[Step]:
        """The step itself, then the step of each graph around it."""

    def follower(self, step: Step, toward: Step | None) -> Step | None:
        """The next step on the branch that leads to `toward`, or else on the newest branch."""

    def led_to(self, step: Step) -> Step | None:
        """The step that running this one's tasks led to."""

    def subgraphs(self, step: Step) -> list[Step]:
        """The first step of each subgraph run that this step's tasks started."""

    def breakpoint_inside(self, place: Breakpoint) -> Hit | None:
        """The breakpoint at a node or a tool that runs within a step, with no step of its own."""

    def is_shown(self, step: Step) -> bool: ...
    def next(self, step: Step) -> tuple[str, ...]: ...
    def status(self, step: Step) -> StopReason: ...
    def breakpoint_at(self, step: Step) -> Hit | None: ...

    def is_open(self, step: Step) -> bool:
        """Whether the task that runs the step's subgraph has yet to finish."""

    def stuck_beside(self, step: Step) -> bool:
        """Whether a task beside those that enclose the step has failed or is waiting for an answer."""

    def would_repeat(self, step: Step) -> bool:
        """Whether LangGraph can go on from the step only by running finished nodes again."""


@dataclass(frozen=True)
class Halt:
    """Where a control ends."""

    step: Step
    reason: StopReason = "step"
    note: str = ""
    hit: Hit | None = None


@dataclass(frozen=True)
class Go:
    """A control has reached the end of what is recorded, and is to run on from there."""

    goal: Goal
    step: Step
    resume: bool  # no stream is held there, so one must be opened


@dataclass(eq=False)
class Guard:
    """A thread that is held at a breakpoint within a step."""

    halt: Halt


Released = list[Step | Guard]


class Machine:
    """Owns the goal of the running control, and the steps that are held on the way to it."""

    def __init__(self, facts: Facts, *, capped: bool = True) -> None:
        """With `capped`, Continue pauses after STEP_CAP steps."""
        self._is_capped = capped
        self.halt: Halt | None = None  # where the last goal was met
        self.held: dict[str, Step] = {}
        self.guards: list[Guard] = []
        self._facts = facts
        self._goal: Goal | None = None
        self._steps: dict[str, int] = {}  # how many in a row each graph has taken towards the goal
        self._passing: set[str] = set()
        self._latest: dict[str, Step] = {}  # of each graph on the live stream
        self._workers: dict[str, float] = {}
        self._left: set[str] = set()
        self._overtaken: set[str] = set()
        self._skipped: dict[str, Sequence[Step]] = {}
        self._note = ""  # for the next halt

    # Over recorded steps

    def control(
        self, verb: Verb, start: Step, toward: Step | None = None, *, ahead: bool = False, refusal: str = ""
    ) -> Halt | Go:
        """Move over what is recorded, and say whether to run on. This changes nothing.

        `toward` ends the branch that is shown. `ahead` marks a control that was given before `start` could
        be seen, as the second half of a double click is. With a `refusal`, nothing may run, for that reason.
        """
        if ahead and (halt := self._must_be_seen(start)):
            return replace(halt, note=f"{halt.note}. {NOT_SEEN}" if halt.hit else NOT_SEEN)
        if verb == "out" and not start.enclosing:
            return Halt(start)
        # A program may be held at a step that it has gone on from before.
        is_held = start.id in self.held or self._guard_at(start)
        decision = (
            Go(Goal.of(verb, start), start, resume=False) if is_held else self._walk(verb, start, toward)
        )
        if isinstance(decision, Go):
            return Halt(decision.step if verb == "continue" else start, note=refusal) if refusal else decision
        if start.id in self._overtaken and decision.reason == "step":
            return replace(decision, note=OVERTAKEN)
        return decision

    def _must_be_seen(self, step: Step) -> Halt | None:
        if hit := self._facts.breakpoint_at(step):
            return Halt(step, "breakpoint", hit.note, hit)
        if guard := self._guard_at(step):
            return guard
        last = self.halt
        return (
            last if last and last.step == step and last.reason in ("step_cap", "cancelled", "error") else None
        )

    def _walk(self, verb: Verb, start: Step, toward: Step | None) -> Halt | Go:
        facts, goal, step = self._facts, Goal.of(verb, start), start
        while True:
            later = facts.follower(step, toward)
            # An edit, a rerun or a new turn leaves the step's own tasks on another branch.
            inside = facts.subgraphs(step) if later is None or later.source == "loop" else []
            if inside and step == start and verb != "into" and self._is_stuck(step):
                inside = []
            if inside or later:
                step = inside[0] if inside else later or step
            elif self._has_moved_on(step):
                step, goal = self._after_subgraph(step, goal)
            else:
                return self._at_the_end(step, start, goal)
            if facts.is_shown(step) and (halt := self._guard_at(step) or self._halt_at(step, goal)):
                return halt

    def _has_moved_on(self, step: Step) -> bool:
        return any(map(self._facts.led_to, self._facts.enclosing(step)))

    def _is_stuck(self, step: Step) -> bool:
        live = self.stands_at(step) or self._has_moved_on(step)
        return not live and self._facts.status(step) in ("error", "interrupt")

    def _after_subgraph(self, last: Step, goal: Goal) -> tuple[Step, Goal]:
        owner, goal = self._facts.enclosing(last)[1], goal.leaving(last.namespace)
        runs = self._facts.subgraphs(owner)
        position = [first.namespace for first in runs].index(last.namespace)
        after = next(iter(runs[position + 1 :]), None) or self._facts.led_to(owner)
        return (after, goal) if after else self._after_subgraph(owner, goal)

    def _at_the_end(self, step: Step, start: Step, goal: Goal) -> Halt | Go:
        facts = self._facts
        root = facts.enclosing(step)[-1]
        if self.stands_at(step) or (self.stands_at(root) and not (facts.next(step) and facts.is_open(step))):
            return Go(goal, step, resume=False)
        status = facts.status(root)
        if step == start and (own := facts.status(step)) in ("interrupt", "error"):
            return Halt(step, own, FAILED if own == "error" else "")
        # An edit inside a subgraph is how the user gets past its failure.
        is_a_fix = step == start and step.is_edit_or_rerun and not facts.stuck_beside(step)
        if status == "finished" or (status != "step" and not is_a_fix):
            return Halt(root, status)
        return Halt(step, note=WOULD_REPEAT) if facts.would_repeat(step) else Go(goal, step, resume=True)

    def _halt_at(self, step: Step, goal: Goal) -> Halt | None:
        if step.depth <= goal.depth:
            return Halt(step)
        hits = map(self._facts.breakpoint_at, [*self._skipped.get(step.id, ()), step])
        return next((Halt(step, "breakpoint", hit.note, hit) for hit in hits if hit), None)

    def _guard_at(self, step: Step) -> Halt | None:
        return next((guard.halt for guard in self.guards if guard.halt.step == step), None)

    # On a live stream. What is returned may now go on.

    def stands_at(self, step: Step) -> bool:
        return step.id in self.held or self._latest.get(step.namespace) == step

    def go(self, goal: Goal, start: Step | None = None) -> Released:
        """Aim for a goal. The user has seen `start`, so it alone passes its breakpoints."""
        if start:
            ended = [step for step in self._facts.enclosing(start)[:-1] if self._has_ended(step)]
            goal = goal.leaving(ended[-1].namespace) if ended else goal
        seen = [guard for guard in self.guards if guard.halt is self.halt and guard.halt.step == start]
        self.guards = [guard for guard in self.guards if guard not in seen]
        self._goal, self.halt, self._steps = goal, None, {}
        self._passing = {start.id} if start else set()
        self._note = OVERTAKEN if start and start.id in self._overtaken else ""
        others = self._review([step for step in self.held.values() if step != start])
        return [*seen, *([self.held.pop(start.id)] if start and start.id in self.held else []), *others]

    def _has_ended(self, step: Step) -> bool:
        if step.namespace in self._left or not self._facts.next(step):
            return True
        return not (self.stands_at(step) or self._facts.is_open(step))

    def arrive(
        self, step: Step, *, begun: bool = False, workers: float = math.inf, skipped: Sequence[Step] = ()
    ) -> Released:
        """A graph waits at a step.

        `begun`: its tasks were let go before, and this stream resumes them. `skipped`: the steps before it at
        which the graph did not wait, because a cache had their results.
        """
        if skipped:
            self._skipped[step.id] = skipped
        self._latest[step.namespace], self._workers[step.namespace] = step, workers
        self._left.discard(step.namespace)
        if begun or step.id in self._passing:
            return [step]
        self.held[step.id] = step
        self._count(step)
        if self._goal and step.namespace in self._goal.scope[:-1]:  # it went on without the subgraph
            return self.leave(self._goal.scope[step.depth + 1])
        return self._review([step])

    def _count(self, step: Step) -> None:
        """Subgraphs side by side do not add up, or a wide fan-out would meet the cap in its first step."""
        counts = self._steps
        if step.enclosing:
            before = counts.get(step.task_namespace, counts.get(Namespace(step.enclosing[-1]).of_its_task, 0))
            counts[step.task_namespace] = before + 1
        else:
            self._steps = {"": max(counts.values(), default=0) + 1}

    def arrive_inside(self, step: Step, place: Breakpoint) -> Guard | None:
        """A thread waits within a step. It may go on, unless this gives the guard that holds it."""
        if (hit := self._facts.breakpoint_inside(place)) is None:
            return None
        self.guards.append(guard := Guard(Halt(step, "breakpoint", hit.note, hit)))
        self._review([])
        return guard

    def ended_at(self, step: Step) -> None:
        """A breakpoint compiled into a subgraph has ended the stream here. Halt, or pass on resuming."""
        if self.arrive(step):
            self._passing.add(step.id)

    def leave(self, namespace: str, last_step: str = "") -> Released:
        """A subgraph has returned, failed or been cancelled."""
        self._left.add(namespace)
        if self.held.pop(last_step, None):
            self._overtaken.add(last_step)
        return self._aim(self._goal and self._goal.leaving(namespace))

    def task_ended(self, task_namespace: str) -> Released:
        """On a resume, a task may end without calling the subgraph that it called before."""
        scope = self._goal.scope[1:] if self._goal else ()  # no task hosts the root graph
        hosted = next(
            (namespace for namespace in scope if Namespace(namespace).is_inside(task_namespace)), None
        )
        return self._aim(self._goal.leaving(hosted)) if self._goal and hosted else []

    def pause(self) -> None:
        """Halt at the next step of any graph. This releases nothing."""
        self._aim(self._goal and ANY_STEP)

    def stream_ended(self) -> None:
        for known in (self.held, self.guards, self._latest, self._workers, self._left, self._overtaken):
            known.clear()

    def stop_at(self, halt: Halt | None) -> None:
        """Drop the goal. From now on, every graph is held at its next step."""
        if halt and halt.reason == "step" and self._note and not halt.note:
            halt = replace(halt, note=self._note)
        self.halt, self._goal, self._passing, self._note = halt, None, set(), ""

    def _aim(self, goal: Goal | None) -> Released:
        changed, self._goal = goal != self._goal, goal
        return self._review(list(self.held.values())) if changed else []

    def _review(self, steps: list[Step]) -> Released:
        if (goal := self._goal) is None:
            return []
        covered = [step for step in steps if goal.covers(step)]
        halts = (self._halt_at(step, goal) or self._capped(step, goal) for step in covered)
        guarded = (guard.halt for guard in self.guards if goal.covers(guard.halt.step))
        if halt := next(guarded, None) or next(filter(None, halts), None) or self._starved(goal):
            self.stop_at(halt)
            return []
        return [self.held.pop(step.id) for step in covered]

    @property
    def awaits_a_subgraph(self) -> bool:
        """The subgraph that is to move has not come back on this stream, and others are held."""
        return bool(self._goal and self.held and self._goal.scope[-1] not in self._latest)

    def _capped(self, step: Step, goal: Goal) -> Halt | None:
        if not self._is_capped or goal.depth >= 0 or self._steps.get(step.task_namespace, 0) < STEP_CAP:
            return None
        return Halt(step, "step_cap", f"Paused after {STEP_CAP} steps. Continue to go on.")

    def _starved(self, goal: Goal) -> Halt | None:
        """After a resume, the subgraph that is to move may be queued behind others that are held."""
        depth = next((at for at, namespace in enumerate(goal.scope) if namespace not in self._latest), 0)
        if not depth:
            return None
        outer = goal.scope[depth - 1]
        beside = [step for step in self.held.values() if outer in step.enclosing]
        busy = {(*step.enclosing, step.namespace)[depth] for step in beside}
        return Halt(beside[0], note=NO_WORKER) if len(busy) >= self._workers[outer] else None
