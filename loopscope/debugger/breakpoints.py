"""Breakpoints, and the conditions on them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from difflib import get_close_matches
from functools import partial
from typing import Any, Literal

from langchain_core.messages import AIMessage, ToolMessage

from loopscope.analysis.finding import kinds
from loopscope.analysis.findings import Findings
from loopscope.debugger.expressions import check_syntax
from loopscope.history.history import History
from loopscope.history.status import added_messages
from loopscope.model.channels import START
from loopscope.model.errors import LoopscopeError, text_of
from loopscope.model.shape import GraphShape
from loopscope.model.steps import Step
from loopscope.values.plain import same, shorten
from loopscope.values.tool_calls import waiting_calls

Kind = Literal["before", "after", "tool", "tool_error", "finding"]


class UnknownTool(LoopscopeError):
    """The page offers to set the breakpoint anyway."""


@dataclass(frozen=True)
class Breakpoint:
    kind: Kind
    target: str = ""  # a node, a tool, or a finding's code; empty for any fault
    path: tuple[str, ...] = ()  # the nodes that enclose a target node
    when: str | None = None
    enabled: bool = True
    compiled: bool = False  # it came with the graph

    @property
    def key(self) -> tuple[str, str, tuple[str, ...]]:
        return self.kind, self.target, self.path

    @property
    def label(self) -> str:
        node = " › ".join((*self.path, self.target))
        return {
            "before": f"before {node}",
            "after": f"after {node}",
            "tool": f"on a call to {self.target}",
            "tool_error": "on an error result",
            "finding": f"on {self.target or 'any fault'}",
        }[self.kind]


@dataclass(frozen=True)
class Hit:
    point: Breakpoint
    note: str


class Breakpoints:
    """Owns a run's breakpoints, and says which of them holds it at a step."""

    def __init__(self, points: Iterable[Breakpoint] = ()) -> None:
        self._all = {point.key: point for point in points}

    def __iter__(self) -> Iterator[Breakpoint]:
        return iter(list(self._all.values()))

    def restore(self, data: Iterable[Mapping[str, Any]]) -> None:
        """Replace them all with those that `to_data` gave."""
        points = (Breakpoint(**{**point, "path": tuple(point["path"])}) for point in data)
        self._all = {point.key: point for point in points}

    def to_data(self) -> list[dict[str, Any]]:
        return [asdict(point) for point in self]

    def set(self, point: Breakpoint) -> None:
        if point.when is not None:
            check_syntax(point.when, "condition")
        known = self._all.get(point.key)
        self._all[point.key] = replace(point, compiled=point.compiled or bool(known and known.compiled))

    def remove(self, point: Breakpoint) -> None:
        """A compiled breakpoint is switched off, and stays in the list."""
        known = self._all.pop(point.key, None)
        if known and known.compiled:
            self.set(replace(known, enabled=False))

    def adopt(self, shape: GraphShape) -> None:
        """Take over the breakpoints compiled into a graph, in place of those of the last graph."""
        earlier = self._all
        self._all = {key: point for key, point in earlier.items() if not point.compiled}
        for path, inner in shape.walk():
            compiled: dict[Kind, Any] = {"before": inner.stops_before, "after": inner.stops_after}
            for kind, nodes in compiled.items():
                for node in nodes:
                    point = earlier.get((kind, node, path), Breakpoint(kind, node, path))
                    self.set(replace(point, compiled=True))

    def hit(
        self, history: History, findings: Findings, step: Step, holds: Callable[[Step, str], bool]
    ) -> Hit | None:
        """The breakpoint that stops the run at this step, whether the step is live or recorded."""
        for point in self:
            matches = point.enabled and _matches(point, history, findings, step)
            if matches and (note := _verdict(point, partial(holds, step))):
                return Hit(point, note)
        return None

    def hit_inside(self, place: Breakpoint) -> Hit | None:
        """The breakpoint at a place within a step. There is no state to try its condition on."""
        point = self._all.get(place.key)
        if point is None or not point.enabled:
            return None
        untried = ", and its condition was not tried" if point.when else ""
        return Hit(
            point,
            f"Breakpoint {point.label}. No step is stored there, so the state shown is from before{untried}. "
            "An edit, or closing the run here, makes the step start over",
        )


def _verdict(point: Breakpoint, holds: Callable[[str], bool]) -> str | None:
    if point.when is None:
        return f"Breakpoint {point.label}"
    try:
        return f"Breakpoint {point.label}, when {point.when}" if holds(point.when) else None
    except Exception as error:
        return (
            f"The condition {point.when} of the breakpoint {point.label} failed: "
            f"{shorten(text_of(error), 200)}. Correct it and continue."
        )


def check_target(point: Breakpoint, shape: GraphShape, *, may_be_unknown: bool) -> None:
    """Refuse a breakpoint that could never be hit: its user would take the run for guarded.

    A tool may be added while the graph runs. With `may_be_unknown`, only a name that is nearly a known
    one is refused.
    """
    if point.kind == "tool":
        if not point.target.strip():
            raise LoopscopeError("A tool breakpoint needs the name of a tool. Give one.")
        known = sorted(shape.tool_names)
        near = get_close_matches(point.target, known, 1, 0.8)
        if point.target not in known and (near or not may_be_unknown):
            fix = f"Did you mean {near[0]}?" if near else f"Its tools are: {', '.join(known) or 'none'}."
            raise UnknownTool(f"The graph has no tool {point.target!r}. {fix}")
    elif point.kind == "finding" and point.target not in ("", *kinds()):
        raise LoopscopeError(
            f"There is no finding {point.target!r}. The codes are: {', '.join(sorted(kinds()))}."
        )
    elif point.kind in ("before", "after") and not point.path and point.target not in shape.nodes:
        raise LoopscopeError(
            f"The graph has no node {point.target!r}. Its nodes are: {', '.join(shape.nodes)}."
        )


def _matches(point: Breakpoint, history: History, findings: Findings, step: Step) -> bool:
    if point.kind in ("before", "after"):
        return point.path == step.path and point.target in (
            history.next(step) if point.kind == "before" else history.ran(step)
        )
    if point.kind == "finding":
        return any(
            finding.code == point.target if point.target else finding.level == "fault"
            for finding in findings.new_at(step)
        )
    # A subgraph begins with its parent's messages, and those are not new.
    added = [] if history.ran(step) == (START,) else added_messages(history, step)
    results = [message for message in added if isinstance(message, ToolMessage)]
    if point.kind == "tool_error":
        return any(result.status == "error" for result in results)
    answered = {result.tool_call_id for result in results}
    calls = [call for message in added if isinstance(message, AIMessage) for call in message.tool_calls]
    is_asked_for = any(call["name"] == point.target and call["id"] not in answered for call in calls)
    return is_asked_for or _has_a_changed_call(point, history, step)


def _has_a_changed_call(point: Breakpoint, history: History, step: Step) -> bool:
    """An approval or an edit has given a waiting call this tool, or arguments that a condition may want."""
    parent = history.parent(step)
    if parent is None or history.ran(step) == (START,):
        return False
    before, now = (waiting_calls(one.messages, one.values) for one in map(history.snapshot, (parent, step)))
    return any(
        tool == point.target and (before[id][0] != tool or bool(point.when and not same(before[id][1], args)))
        for id, (tool, args) in now.items()
        if id in before
    )
