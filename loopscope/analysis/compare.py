"""Sets two branches side by side."""

from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from langchain_core.messages import BaseMessage

from loopscope.analysis.cost import cost_table, token_total
from loopscope.history.status import status_of
from loopscope.history.thread import History
from loopscope.records.steps import Step
from loopscope.values.messages import MODEL_INPUT_KEY, signature
from loopscope.values.plain import same
from loopscope.values.snapshots import Snapshot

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

    def steps(self) -> list[Step]:
        """An edit takes the place of the step that it edits, and a rerun repeats one."""
        steps: list[Step] = []
        for step in filter(self.history.is_shown, self.history.branch(self.tip)):
            steps[len(steps) - (step.source in ("update", "fork")) :] = [step]
        return steps

    def fails(self, step: Step) -> bool:
        return status_of(self.history, step).failure is not None

    def describe(self, step: Step | None) -> str:
        if step is None:
            return "was not stepped this far"
        status = status_of(self.history, step)
        if status.failure:
            return f"fails with {status.failure.kind or 'an error'}"
        if status.interrupts and not self.history.led_to(step):
            return "waits for an answer"
        upcoming = ", ".join(dict.fromkeys(self.history.next(step)))
        return f"goes on to {upcoming}" if upcoming else "stops"

    def totals(self) -> dict[str, str]:
        table = cost_table(self.history, self.tip)
        calls = table[table["kind"] != "node"]
        recorded = self.history.journal.has_work or len(self.steps()) == 1
        measured = {
            "model calls": str(len(calls)),
            "input tokens": token_total(calls["input_tokens"]),
            "output tokens": token_total(calls["output_tokens"]),
            "time": f"{(table['start_ms'] + table['ms']).max() if len(table) else 0:,.1f} ms",
        }
        return {
            "steps": str(max(len(self.steps()) - 1, 0)),
            "messages": str(len(self.history.snapshot(self.tip).messages)),
            **(measured if recorded else dict.fromkeys(measured, "unknown")),
            "at its last step": self.describe(self.tip),
        }


@dataclass(frozen=True)
class Parting:
    position: int  # how many steps had run
    what: str
    left: str
    right: str


@dataclass(frozen=True)
class Comparison:
    parting: Parting | None
    messages: list[tuple[BaseMessage | None, BaseMessage | None, bool]]  # aligned, and whether they are equal
    only_left: list[str] | None  # nodes and edges; None if a graph's code is not loaded
    only_right: list[str] | None


def compare(left: Side, right: Side) -> Comparison:
    ours, theirs = _parts(left), _parts(right)
    known = ours is not None and theirs is not None
    return Comparison(
        _parting(left, right),
        _aligned(left.history.snapshot(left.tip).messages, right.history.snapshot(right.tip).messages),
        [text for key, text in (ours or {}).items() if key not in (theirs or {})] if known else None,
        [text for key, text in (theirs or {}).items() if key not in (ours or {})] if known else None,
    )


def _parting(left: Side, right: Side) -> Parting | None:
    for position, (a, b) in enumerate(zip_longest(left.steps(), right.steps())):
        if a is None or b is None:
            what = "one run is longer"
        elif a.id == b.id:
            continue
        else:
            what = _difference(left.history.snapshot(a), right.history.snapshot(b))
            if not what and left.fails(a) != right.fails(b):
                what = "only one of them fails"
        if what:
            return Parting(position, what, left.describe(a), right.describe(b))
    return None


def _difference(a: Snapshot, b: Snapshot) -> str:
    if list(map(signature, a.messages)) != list(map(signature, b.messages)):
        return "the messages differ"
    ignored = {*a.message_lists, *b.message_lists, MODEL_INPUT_KEY}
    shared = [key for key in a.values if key in b.values and key not in ignored]
    if keys := [key for key in shared if not same(a.values[key], b.values[key])]:
        return f"{', '.join(keys)} differs"
    ours, theirs = ([job_of(node) for node in side.next] for side in (a, b))
    if set(ours) != set(theirs):
        return "different nodes come next"
    return f"one runs {len(ours)} and the other {len(theirs)} tasks" if len(ours) != len(theirs) else ""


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
