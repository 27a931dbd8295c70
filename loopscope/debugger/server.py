"""Gives a stream's model calls and tool calls their outcomes, in place of the real models and tools."""

import threading
from collections.abc import Iterator
from typing import Protocol

from loopscope.debugger.repeats import finished_calls_warnings, tool_calls_under
from loopscope.history.history import History
from loopscope.model.journal import Asked
from loopscope.model.namespaces import Namespace
from loopscope.model.outcomes import MakeIt, Outcome, Served
from loopscope.model.spans import Call, ModelSpan, NodeSpan, ToolSpan
from loopscope.model.steps import Step


class Server(Protocol):
    offline: bool  # connections to other hosts are refused
    cache: str  # the name of a node cache that stands in for the graph's own, if one is to

    def outcome(self, call: Call) -> Outcome:
        """From any thread. The call has begun, and the run has its values."""


class TriedReply:
    """Owns what is left to serve of a step that is run again with one reply replaced.

    The calls that had ended before that one began are served as they were, so that they cost nothing and
    lead the node to the same call. Every other call is made.
    """

    offline, cache = False, ""

    def __init__(self, history: History, step: Step, call: ModelSpan, reply: str) -> None:
        self.is_used = False
        self._history = history
        self._call = call
        self._reply = reply
        self._lock = threading.Lock()
        before = (one for one in _calls_under(history, history.root_of(step)) if one is not call)
        served = (one for one in before if _is_served(history, one, call))
        self._earlier = sorted(served, key=lambda one: one.started)

    def outcome(self, call: Call) -> Outcome:
        with self._lock:
            if found := next((one for one in self._earlier if self._is_the_same(one, call)), None):
                self._earlier.remove(found)
                return self._as_it_was(found)
            if not self.is_used and isinstance(call, ModelSpan) and call.place == self._call.place:
                self.is_used = True
                return Served(self._reply)
        return MakeIt()

    def _is_the_same(self, earlier: Call, call: Call) -> bool:
        is_a_model = isinstance(call, ModelSpan)
        return (
            type(earlier) is type(call)
            and earlier.place == call.place
            and (is_a_model or earlier.input == call.input)
        )

    def _as_it_was(self, call: Call) -> Served:
        items = call.output, call.raised
        result, raised = (None if item is None else self._history.journal.body(item) for item in items)
        return Served(result, raised)


def _is_served(history: History, earlier: Call, call: ModelSpan) -> bool:
    return _is_repeatable(earlier, call) and not _was_redone(history, earlier, call)


def _is_repeatable(earlier: Call, call: ModelSpan) -> bool:
    is_served = not isinstance(earlier, ToolSpan) or not (earlier.ran_a_graph or earlier.asked is not None)
    return is_served and earlier.started < call.started and earlier.place[:1] == call.place[:1]


def _was_redone(history: History, earlier: Call, call: ModelSpan) -> bool:
    """Whether its task began again before that call, after a failure or a question."""
    tasks = Namespace(earlier.task).task_ids
    attempts = (one for one in history.journal.of(earlier.checkpoint_id, NodeSpan) if one.task_id in tasks)
    return any(earlier.started < attempt.started <= call.started for attempt in attempts)


def _calls_under(history: History, step: Step) -> Iterator[Call]:
    yield from history.journal.of(step.id, ModelSpan)
    yield from history.journal.of(step.id, ToolSpan)
    for child in history.children(step):
        yield from _calls_under(history, child)


def rerun_warnings(history: History, step: Step, call: ModelSpan) -> tuple[str, ...]:
    """What runs again for a tried reply, besides the node that made the call."""
    root = history.root_of(step)
    beside = list(history.next(root))
    if (own := step.path[0] if step.path else call.place[0].partition("[")[0]) in beside:
        beside.remove(own)
    names = ", ".join(dict.fromkeys(beside))
    warnings = [f"{names} ran beside it, and will run again, with real calls."] * bool(beside)
    if step.path:
        warnings.append(
            f"The subgraph in {own} runs again from its first node to its end. "
            "Its calls before this one get the outcomes that they had, and those after it are made."
        )
    if any(one.task_id == Namespace(call.task).task_id for one in history.journal.of(step.id, Asked)):
        warnings.append(
            f"{call.node} asked a question. If it asks again, your answer runs it from its start, and it "
            "then calls the model with the code's own prompt."
        )
    tools = list(tool_calls_under(history, root))
    served = {(tuple(one.place), one.input) for one in tools if _is_served(history, one, call)}
    made = [one for one in tools if (tuple(one.place), one.input) not in served]
    return (*warnings, *finished_calls_warnings(history, made))
