"""Follows texts through one run, which may still be growing."""

import threading
from collections.abc import Iterator

from loopscope.history.branches import branches, forks_off
from loopscope.history.history import History
from loopscope.model.call_tree import CallTree
from loopscope.model.errors import LoopscopeError
from loopscope.model.steps import Step
from loopscope.queries.follow.chain import chain_of
from loopscope.queries.follow.index import Index
from loopscope.queries.follow.matches import Matches
from loopscope.queries.follow.needle import LONGEST, Needle
from loopscope.queries.follow.story import Story
from loopscope.queries.follow.trail import Trail
from loopscope.queries.follow.verdict import verdict_of
from loopscope.queries.follow.walk import Walk
from loopscope.queries.tree import rows_of
from loopscope.sources.histories import keep_complete
from loopscope.stores.own.runs import RunInfo


class Follower:
    """Owns the index of a run's values. Keep one for each history: a question reads only what is new.

    Any thread may ask, also while the run's owner adds to the history.
    """

    def __init__(self, history: History, info: RunInfo | None = None) -> None:
        """`info` is for a run without spans of its own, whose call tree is worked out as `show` does it."""
        self._history = history
        self._info = info
        self._index = Index(history)
        self._lock = threading.Lock()

    def follow(self, text: str, at: str | None = None) -> Story:
        """The events are of all branches. The verdict is of the one that has the checkpoint `at`, by default
        the newest."""
        needle = Needle(text)
        with self._lock:
            steps, tree = self._catch_up()
            trail = Trail(self._index, Matches(self._index.contents, needle, self._index.keys))
            Walk(trail, rows_of(tree), steps).run()
            names = self._branch_names(steps)
            verdict = verdict_of(trail, self._tip(steps, at), names)
            return Story(verdict, chain_of(trail, names), tuple(self._notes(needle, steps)))

    def prepare(self) -> None:
        """Read what is new, so that the next question is quick."""
        with self._lock:
            self._catch_up()

    def _catch_up(self) -> tuple[list[Step], CallTree]:
        history = self._history
        keep_complete(history, self._info)
        spans, steps = dict(history.journal.spans), list(history.order)
        self._index.catch_up(steps, spans)
        return steps, CallTree(spans, {step.id: step.number for step in steps}, [], history.journal.data)

    def _tip(self, steps: list[Step], at: str | None) -> Step | None:
        history = self._history
        if at is None:
            return next((step for step in reversed(steps) if not step.namespace), None)
        if at not in self._index.steps:
            raise LoopscopeError(f"This run has no checkpoint {at!r}. Use the id of one of its steps.")
        tip = history.root_of(history.step(at))
        while later := next((one for one in history.followers(tip) if not forks_off(history, one)), None):
            if later.id not in self._index.steps:
                break
            tip = later
        return tip

    def _branch_names(self, steps: list[Step]) -> dict[str, str]:
        """Of each step of the root graph. Empty for a run that has one branch."""
        history, roots = self._history, [step for step in steps if not step.namespace]
        starts = [step for step in roots if history.parent(step) is None or forks_off(history, step)]
        if len(starts) < 2:
            return {}
        names = {start.id: branch.name for start, branch in zip(starts, branches(history))}
        for step in roots:
            names.setdefault(step.id, names.get(step.parent or "", ""))
        return names

    def _notes(self, needle: Needle, steps: list[Step]) -> Iterator[str]:
        if self._history.limits:
            yield self._history.limits
        if needle.is_cut:
            yield f"Only the first {LONGEST:,} characters were followed."
        if steps and not self._history.journal.has_all_calls_from(steps[0].id):
            yield (
                "Not every call of this run is recorded. Where only its checkpoints are, it is unknown what "
                "models and tools were sent, and what the store and the caller got."
            )
        elif not self._history.has_checkpoints:
            yield "A recording does not have what middleware changed, or what the caller was streamed."
        problems = [problem for step in steps if (problem := self._index.steps[step.id].problem)]
        if problems:
            yield f"The state of {len(problems):,} of its steps was not searched. {problems[0]}"
