"""Serves a fork what it would otherwise pay for twice.

To go on from inside a subgraph that has returned, LangGraph must run the whole step of the root graph again.
The calls of the tasks beside it, and its own before the fork, get the outcomes that they had. So do those of
a node that starts over to get back into a subgraph. Any call that is new, or asks something else, is made.
"""

import json
from collections.abc import Iterator
from typing import Any

from loopscope.analysis.traces.differences import Comparer
from loopscope.analysis.traces.generated import Generated, made_by_langgraph
from loopscope.analysis.traces.likeness import Likeness
from loopscope.analysis.traces.trace import TracedCall
from loopscope.analysis.traces.tracer import Tracer
from loopscope.debugger.again import edit_again
from loopscope.debugger.record import Record, at_place, generated_so_far, has_key
from loopscope.debugger.server import Server
from loopscope.debugger.ways import Way
from loopscope.history.history import History
from loopscope.model.commands import RecordedRoute
from loopscope.model.edits import SetValues
from loopscope.model.namespaces import Namespace
from loopscope.model.outcomes import MakeIt, MayReach, Outcome, Refused, Served, ServedReadings
from loopscope.model.spans import ModelSpan, NodeSpan, Servable
from loopscope.model.steps import Step
from loopscope.privacy.marks import STAND_IN

SERVED = "Calls beside this subgraph, and its own before this step, get the outcomes that they had."


class Repetition(Server):
    """Owns what is left to serve of one step of the root graph."""

    def __init__(self, history: History, steps: list[Step]) -> None:
        """`steps` are those whose tasks run again as they did."""
        self.root_id = ""  # the checkpoint from which the tasks now run, once that is known
        self.is_over = False
        self.is_strict = False  # nothing is made, since the user has asked for nothing new yet
        self._history = history
        self.tracer = tracer = Tracer(history)
        calls = {step: tracer.calls.by_span(step.id) for step in steps}
        self.calls = {span: call for step in steps for span, call in _servable(history, step, calls[step])}
        hosts = [step for step in steps if history.children(step)]
        self._of_hosts = {span for step in hosts for span in calls[step]}
        readings = {step: tracer.calls.readings(step.id) for step in steps}
        self._readings = [one for step in steps for one in readings[step]]
        self._readings_of_hosts = [one for step in hosts for one in readings[step]]
        ours = Generated(made_by_langgraph(history, tracer.forms))
        self.likeness = Likeness(ours, generated_so_far(history, tracer.forms))
        now = self.likeness.theirs.more
        self.likeness.theirs.more = lambda id: id not in ours.ids and now(id)
        self._record = Record(Comparer(self.likeness))

    def serves(self, call: Servable) -> bool:
        """Whether a recorded call is spared. So is each that a served tool made."""
        place = "/".join(call.place)
        tools = (one for one in self.calls.values() if one.tool and not one.runs_a_graph)
        return call.id in self.calls or any(place.startswith(f"{one.place}/") for one in tools)

    def hosts_run_again(self) -> None:
        """On a new stream, a node that had begun a subgraph starts over to get back into it."""
        self._record.tasks_run_again()

    def state_to_return_to(self, step: Step) -> Any:
        """Its messages get new ids on the way back."""
        state = self._state_at(step)
        self.likeness.ours.ids.update(self.tracer.forms.by_id)
        return state

    def edit_again(self, edit: Step, before: Step, twin: Step) -> tuple[SetValues, RecordedRoute]:
        """`twin` stands where `before` stood when it was edited."""
        with self._record.lock:
            now = self._history.snapshot(twin).values
            return edit_again(self.tracer.step(edit), self.tracer.step(before), now, self.likeness)

    def _state_at(self, step: Step) -> Any:
        with self._record.lock:
            return self.tracer.forms.write(self._history.with_classes(step)[0].values)

    def is_at(self, state: Any, step: Step) -> bool:
        found = self._state_at(step)
        with self._record.lock:
            return not self.likeness.mismatch(state, found)

    def outcome(self, call: Servable) -> Outcome:
        with self._record.lock:
            if self.is_over:
                return MakeIt()
            asked = self.tracer.calls.read(call)
            here = at_place(self.calls.values(), asked.place)
            of_hosts = (one for span, one in self.calls.items() if span in self._of_hosts)
            found = self._record.take(asked, here, again=False)
            found = found or self._record.take(asked, at_place(of_hosts, asked.place))
            if found and not found.runs_a_graph:
                return self._record.outcome(found, [found], asked.id)
            if found:
                return MakeIt(offline=True)  # which leaves it to us what is made inside
            return Refused() if self.is_strict else MakeIt()

    def readings(self, place: str, first: str) -> ServedReadings | None:
        with self._record.lock:
            if self.is_over or not place:
                return None
            left = (
                self._record.unused(self._readings, place, first)
                or at_place(self._readings_of_hosts, place)[-1:]
            )
            return self._record.readings(left[0]) if left and has_key(left[0], first) else None

    def note_an_id(self, id: str) -> None:
        self.likeness.theirs.ids.add(id)

    def may_reach(self, request: MayReach) -> bool:
        return True


class TriedReply(Repetition):
    """One model call gets another reply. What its task and the subgraphs around it do after that is made."""

    def __init__(self, history: History, step: Step, call: ModelSpan, reply: str) -> None:
        super().__init__(history, [*_steps_before(history, step, with_its_subgraphs=True), step])
        self.is_used = False
        self._place, self._reply = call.place, reply
        spans = (history.journal.spans[id] for id in list(self.calls))
        for span in (one for one in spans if isinstance(one, Servable) and one.task == call.task):
            is_beside = span.place[: len(call.place)] != call.place
            if (span.started >= call.started and not is_beside) or _was_redone(history, span, call):
                del self.calls[span.id]
        place = "/".join(call.place)
        self._earlier = sum(one.place == place and one.sort == "model" for one in self.calls.values())

    def withdraw(self) -> None:
        """A reply that was not used by now is not to turn up later."""
        self._place = []

    def outcome(self, call: Servable) -> Outcome:
        if isinstance(call, ModelSpan) and call.place == self._place and not self.is_used:
            self._earlier -= 1
            if self._earlier < 0:
                self.is_used = True
                return Served(self._reply)
        return super().outcome(call)


def repetition_for(history: History, way: Way, seen: Step) -> Repetition | None:
    """`seen` is the step at which the user has forked. There is none for a step of the root graph."""
    if not seen.namespace or not (way.afresh or seen.is_edit_or_rerun):
        return None
    steps = _steps_before(history, seen) if way.starts_subgraphs_over else history.enclosing(seen)[1:]
    return Repetition(history, steps)


def _steps_before(history: History, step: Step, *, with_its_subgraphs: bool = False) -> list[Step]:
    """All that ran within its step of the root graph, except itself and what followed in its own graph."""
    while step.is_edit_or_rerun and step.namespace and (parent := history.parent(step)):
        step = parent
    chain = {one.namespace: one for one in history.enclosing(step)}

    def under(outer: Step) -> Iterator[Step]:
        for head in history.child_heads(outer):
            branch = history.branch(chain.get(head.namespace, head))
            for inner in (one for one in branch if one.owner == head.owner):
                yield from [inner] * (inner != step)
                yield from under(inner) if inner != step or with_its_subgraphs else ()

    root = history.root_of(step)
    return [root, *under(root)] if step.namespace else list(under(root))


def _servable(history: History, step: Step, calls: dict[int, TracedCall]) -> Iterator[tuple[int, TracedCall]]:
    """A tool that asked may get another answer. A failure that ended the step is worth another try.

    And no live run is given a stand-in for a secret.
    """
    asking = {call.place for call in calls.values() if call.asked}
    failed = {task.node for task in history.tasks(step) if task.raised and not task.handled}
    for span, call in calls.items():
        is_whole = STAND_IN not in json.dumps([call.result, call.effects])
        if is_whole and call.place not in asking and not (call.raised and call.node in failed):
            yield span, call


def _was_redone(history: History, earlier: Servable, call: ModelSpan) -> bool:
    """Whether its task began again before that call, after a failure or a question."""
    tasks = Namespace(earlier.task).task_ids
    attempts = (one for one in history.journal.of(earlier.checkpoint_id, NodeSpan) if one.task_id in tasks)
    return any(earlier.started < attempt.started <= call.started for attempt in attempts)
