"""Sets two branches side by side."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from itertools import zip_longest
from typing import Any

from langchain_core.messages import BaseMessage

from loopscope.analysis.cost import UNKNOWN, cost_table, totals
from loopscope.analysis.traces.differences import Comparer, Difference
from loopscope.analysis.traces.forms import value_of
from loopscope.analysis.traces.generated import ID, Generated, made_by_langgraph
from loopscope.analysis.traces.likeness import ABSENT, Likeness
from loopscope.analysis.traces.trace import TraceStep, calls_in, readings_in, walk
from loopscope.analysis.traces.tracer import Tracer
from loopscope.history.history import History
from loopscope.model.steps import Step
from loopscope.values.messages import MODEL_INPUT_KEY, role_of, signature
from loopscope.values.plain import shorten

# The engines give different names to nodes that do the same job.
_SAME_NODE = {
    "agent": "model",
    "PreModelHook.before_model": "pre_model_hook",
    "SummarizationMiddleware.before_model": "pre_model_hook",
    "PostModelHook.after_model": "post_model_hook",
    "HumanInTheLoopMiddleware.after_model": "post_model_hook",
}


def job_of(node: str) -> str:
    return _SAME_NODE.get(node, node)


@dataclass(frozen=True)
class Side:
    history: History
    tip: Step
    config: Any = None  # this and the context are as they are stored. None if they are unknown
    context: Any = None

    @cached_property
    def _tracer(self) -> Tracer:
        return Tracer(self.history)

    def generated(self) -> Generated:
        steps, surroundings = self.steps, self.history.journal.surroundings()
        calls = " ".join([*(call.id for call in calls_in(steps) if call.id), *self._tracer.forms.by_id])
        made = Generated({*made_by_langgraph(self.history, self._tracer.forms), *ID.findall(calls)})
        made.add([*(one.taken for one in readings_in(steps)), surroundings.at_import if surroundings else {}])
        if surroundings is None:
            given = [self.config, self.context, *(step.input for step in steps)]
            made.given = frozenset(ID.findall(json.dumps(given))) - made.ids
        return made

    @cached_property
    def steps(self) -> list[TraceStep]:
        """An edit takes the place of the step that it edits."""
        steps: list[TraceStep] = []
        for step in self._tracer.branch(self.tip):
            if step.by == "edit" and steps:
                edited = {name: getattr(step, name) for name in ("state", "next", "sent", "checkpoint_id")}
                step = replace(steps.pop(), **edited, wrote=[])
            steps.append(step)
        return steps

    def describe(self, traced: TraceStep | None) -> str:
        if traced is None:
            return "was not stepped this far"
        if error := traced.error:
            return f"fails with {shorten(f'{error.kind}: {error.message}'.lstrip(': '), 200)}"
        if traced.state is None:
            asks = any(not one.answer for _, step in walk(traced) for one in step.questions)
            return "waits for an answer" if asks else f"is within {', '.join(dict.fromkeys(traced.ran))}"
        return f"goes on to {', '.join(dict.fromkeys(traced.next))}" if traced.next else "stops"

    def system_prompt(self) -> str:
        """In its last model call. The state seldom holds it."""
        steps = [inner for step in self.steps for _, inner in walk(step)]
        for step in reversed(steps):
            if "calls" in step.unknown:
                return UNKNOWN
            if calls := [call for call in step.calls if call.model]:
                system = [one for one in value_of(calls[-1].input) if role_of(one) == "system"]
                return "\n".join(message.text for message in system) or "none"
        return "no model was called"

    def totals(self) -> dict[str, str]:
        state = self.history.snapshot(self.tip)
        return {
            "steps": str(max(sum(step.state is not None for step in self.steps) - 1, 0)),
            "messages": UNKNOWN if state.problem else str(len(state.messages)),
            **totals(self.history, self.tip, cost_table(self.history, self.tip)),
            "at its last step": self.describe(self.steps[-1]),
        }


@dataclass(frozen=True)
class Parting:
    position: int  # how many steps had run
    difference: Difference | None  # None if one is merely further on
    left: str
    right: str


@dataclass(frozen=True)
class Comparison:
    parting: Parting | None
    settings: list[tuple[Difference, bool]]  # the contexts and the configs, and whether they differ
    unknown: list[str]  # what could not be compared up to there
    state: list[Difference]  # each key beside the conversation that differs at their last steps
    messages: list[tuple[BaseMessage | None, BaseMessage | None, bool]]  # aligned, and whether they are equal
    only_left: list[str] | None  # nodes and edges; None if a graph's code is not loaded
    only_right: list[str] | None


def compare(left: Side, right: Side) -> Comparison:
    ours, theirs, comparer = _parts(left), _parts(right), _comparer(left, right)
    known = ours is not None and theirs is not None
    states = [side.history.snapshot(side.tip) for side in (left, right)]
    return Comparison(
        _parting(left, right, comparer),
        list(_settings(left, right, comparer)),
        sorted(comparer.unknown),
        list(_last_states(left, right, comparer, {state.messages_key for state in states})),
        _aligned(states[0].messages, states[1].messages),
        [text for key, text in (ours or {}).items() if key not in (theirs or {})] if known else None,
        [text for key, text in (theirs or {}).items() if key not in (ours or {})] if known else None,
    )


def _comparer(left: Side, right: Side) -> Comparer:
    likeness = Likeness(left.generated(), right.generated(), call_ids_count=False)
    are_recorded = likeness.ours.given is None and likeness.theirs.given is None
    nodes = [{node for step in side.steps for node in step.next} for side in (left, right)]
    if {job_of(node) for node in nodes[0] - nodes[1]}.isdisjoint(map(job_of, nodes[1] - nodes[0])):
        return Comparer(likeness, sees_outside_calls=are_recorded)
    # Two engines: each has keys of its own for its wiring. What the model got is compared in its calls.
    return Comparer(likeness, job_of, frozenset({MODEL_INPUT_KEY, "jump_to"}), are_recorded)


def _parting(left: Side, right: Side, comparer: Comparer) -> Parting | None:
    likeness = comparer.likeness
    turned = replace(comparer, likeness=Likeness(likeness.theirs, likeness.ours, call_ids_count=False))
    for position, (a, b) in enumerate(zip_longest(left.steps, right.steps)):
        # A replay minds only new findings and the calls of a finished step. Here neither side comes first.
        found = a and b and (comparer.first(a, b) or _turned(turned.first(b, a)))
        if found or a is None or b is None or (a.state is None) != (b.state is None):
            has_run = all(step and step.state is not None for step in (a, b))
            return Parting(position - (not has_run), found or None, left.describe(a), right.describe(b))
    return None


def _settings(left: Side, right: Side, comparer: Comparer) -> Iterator[tuple[Difference, bool]]:
    for name in ("context", "config") if None not in (left.config, right.config) else ():
        if any(both := [getattr(left, name), getattr(right, name)]):
            yield Difference("state", "", name, both[0], both[1]), bool(comparer.likeness.mismatch(*both))


def _turned(found: Difference | None) -> Difference | None:
    return found and replace(found, expected=found.got, got=found.expected)


def _last_states(
    left: Side, right: Side, comparer: Comparer, skipped: set[str | None]
) -> Iterator[Difference]:
    ours, theirs = (
        next(step for step in reversed(side.steps) if step.state is not None) for side in (left, right)
    )
    if ours.state is None or theirs.state is None or "state" in (*ours.unknown, *theirs.unknown):
        return
    for key in {**ours.state, **theirs.state}:
        values = ours.state.get(key, ABSENT), theirs.state.get(key, ABSENT)
        if key not in (*skipped, *comparer.skipped_keys) and comparer.likeness.mismatch(*values):
            yield Difference("state", "", key, *values)


def _aligned(a: list[BaseMessage], b: list[BaseMessage]) -> list[tuple[Any, Any, bool]]:
    matcher = SequenceMatcher(None, list(map(signature, a)), list(map(signature, b)), autojunk=False)
    return [
        (one, other, tag == "equal")
        for tag, i, j, k, m in matcher.get_opcodes()
        for one, other in zip_longest(a[i:j], b[k:m])
    ]


def _parts(side: Side) -> dict[tuple[str, ...], str] | None:
    shape = side.history.shape
    if shape is None:
        return None
    parts: dict[tuple[str, ...], str] = {(job_of(n),): f"node {n}" for n in shape.nodes}
    for edge in shape.edges:
        key = (job_of(edge.source), job_of(edge.target), edge.kind)
        parts[key] = f"{edge.kind} edge {edge.source} → {edge.target}"
    return parts
