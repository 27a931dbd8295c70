"""Finds the call that the same agent made before a model call, on the same branch."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile
from weakref import WeakKeyDictionary

from loopscope.history.history import History
from loopscope.history.journal import Journal
from loopscope.model.spans import ModelSpan, Ref, Span
from loopscope.model.steps import Step

# The enclosing nodes, and then the names of all that a call was made in: graphs, nodes, tools and middleware.
Agent = tuple[tuple[str, ...], ...]
_MOST_COMPARED = 8  # of one task's calls


def previous_call(history: History, call: ModelSpan) -> ModelSpan | None:
    """Tasks that run side by side have no order, so neither is the other's previous."""
    if call.checkpoint_id not in history:
        return None
    calls = _CALLS.setdefault(history, _Calls())
    with calls.lock:
        own, earlier = calls.before(history, call)
    if len(candidates := [*earlier[-_MOST_COMPARED:], *own[-_MOST_COMPARED:]]) < 2:
        return next(iter(candidates), None)
    # A node may ask several things each time that it runs, such as for a draft and then for a review of it.
    ends, in_its_turn = _ends_of(history.journal, call), earlier[len(own) : len(own) + 1]

    def likeness(other: ModelSpan) -> tuple[bool | int, ...]:
        begins_alike, ends_alike = (a == b for a, b in zip(ends, _ends_of(history.journal, other)))
        is_offered_alike = (other.tools, other.schema) == (call.tools, call.schema)
        return begins_alike, is_offered_alike, ends_alike, not begins_alike and other in in_its_turn, other.id

    return max(candidates, key=likeness)


def around(journal: Journal, span: Span) -> Iterator[Span]:
    """The spans that it was called in, innermost first."""
    outer = journal.spans.get(span.id, span).parent
    while outer is not None and outer in journal.spans:
        yield journal.spans[outer]
        outer = journal.spans[outer].parent


def _ends_of(journal: Journal, call: ModelSpan) -> tuple[object, object]:
    """What its first and its last message say. A prompt that is made anew may get other ids."""
    refs: list[Ref] = journal.refs_of_input(call)
    return (journal.message(refs[0]).content, journal.message(refs[-1]).content) if refs else (None, None)


def _agent_of(history: History, call: ModelSpan) -> Agent:
    spans = takewhile(lambda span: span.kind != "turn", around(history.journal, call))
    step = history.step(call.checkpoint_id)
    return step.path, (call.node, step.agent_name or ""), tuple(span.name for span in spans)


class _Calls:
    """Owns a run's model calls by agent, so that no step is searched twice for the same one."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._records = 0
        # By the identity of a record. The spans of a recording get their ids and parents only on demand.
        self._agents: dict[int, Agent] = {}
        self._of_steps: dict[tuple[str, Agent], list[ModelSpan]] = {}  # those of its last task with any
        self._of_tasks: dict[tuple[str, str, Agent], list[ModelSpan]] = defaultdict(list)
        self._earlier: dict[tuple[str, Agent], list[ModelSpan]] = {}
        self._unplaced: list[ModelSpan] = []  # their steps are not known yet

    def before(self, history: History, call: ModelSpan) -> tuple[list[ModelSpan], list[ModelSpan]]:
        """Its agent's earlier calls in its own task, and those of the last task before its step."""
        self._catch_up(history)
        step, agent = history.step(call.checkpoint_id), self._agents.get(id(call)) or _agent_of(history, call)
        own = self._of_tasks.get((step.id, call.task, agent), [])
        return [one for one in own if one.id < call.id], self._search(history, step, agent)

    def _catch_up(self, history: History) -> None:
        new = history.journal.records[self._records :]
        self._records += len(new)
        calls = [*self._unplaced, *(one for one in new if isinstance(one, ModelSpan) and one.input)]
        self._unplaced = [call for call in calls if call.checkpoint_id and call.checkpoint_id not in history]
        for call in (call for call in calls if call.checkpoint_id in history):
            agent = self._agents[id(call)] = _agent_of(history, call)
            of_its_task = self._of_tasks[call.checkpoint_id, call.task, agent]
            of_its_task.append(call)
            self._of_steps[call.checkpoint_id, agent] = of_its_task

    def _search(self, history: History, start: Step, agent: Agent) -> list[ModelSpan]:
        step: Step | None = start
        passed, found = [], list[ModelSpan]()
        while step and not found:
            if (step.id, agent) in self._earlier:
                found = self._earlier[step.id, agent]
                break
            passed.append((step.id, agent))
            parent = history.parent(step)
            # An edit or a rerun does not follow from what ran, and a new input follows only a failure.
            if parent and (step.source == "loop" or (step.source == "input" and not history.led_to(parent))):
                found = self._made_from(history, parent, agent)
            step = parent or history.owner(step)
        self._earlier.update(dict.fromkeys(passed, found))
        return found

    def _made_from(self, history: History, step: Step, agent: Agent) -> list[ModelSpan]:
        """By the step's own tasks, or in their subgraphs."""
        if len(step.path) >= len(agent[0]):
            return self._of_steps.get((step.id, agent), [])
        for head in reversed(history.child_heads(step)):
            for inner in takewhile(lambda one: one.owner == step.id, history.ancestors(head)):
                if found := self._made_from(history, inner, agent):
                    return found
        return []


_CALLS: WeakKeyDictionary[History, _Calls] = WeakKeyDictionary()
