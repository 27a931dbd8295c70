"""Breakpoints, and the conditions on them."""

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.constants import START
from simpleeval import DEFAULT_FUNCTIONS, EvalWithCompoundTypes

from loopscope.errors import LoopscopeError, text_of
from loopscope.findings.run import Findings
from loopscope.history.status import added_messages
from loopscope.history.steps import Step
from loopscope.history.thread import History
from loopscope.plain import shorten
from loopscope.structure.wiring import Wiring

Kind = Literal["before", "after", "tool", "tool_error", "finding"]
_FUNCTIONS = {
    **DEFAULT_FUNCTIONS,
    **{f.__name__: f for f in (len, any, all, min, max, sum, abs, bool, round, sorted)},
}
_LONGEST_CONDITION = 1000


@dataclass(frozen=True)
class Breakpoint:
    kind: Kind
    target: str = ""  # a node, a tool, or a finding's code; empty for any
    path: tuple[str, ...] = ()  # the nodes that enclose a target node
    when: str | None = None
    enabled: bool = True
    compiled: bool = False  # it came with the graph

    @property
    def label(self) -> str:
        node = " › ".join((*self.path, self.target))
        return {
            "before": f"before {node}",
            "after": f"after {node}",
            "tool": f"on a call to {self.target}",
            "tool_error": "on an error result",
            "finding": f"on {self.target or 'any finding'}",
        }[self.kind]


class Breakpoints:
    def __init__(self) -> None:
        self._all: dict[tuple[str, str, tuple[str, ...]], Breakpoint] = {}

    def __iter__(self) -> Iterator[Breakpoint]:
        return iter(list(self._all.values()))

    def set(self, point: Breakpoint) -> None:
        if point.when is not None:
            _check_syntax(point.when)
        key = (point.kind, point.target, point.path)
        self._all[key] = replace(
            point, compiled=point.compiled or (key in self._all and self._all[key].compiled)
        )

    def remove(self, kind: str, target: str, path: tuple[str, ...]) -> None:
        """A compiled breakpoint is switched off, and stays in the list."""
        point = self._all.pop((kind, target, path), None)
        if point and point.compiled:
            self.set(replace(point, enabled=False))

    def adopt(self, wiring: Wiring) -> None:
        """Take over the breakpoints compiled into a graph, in place of those of the last graph."""
        earlier = self._all
        self._all = {key: point for key, point in earlier.items() if not point.compiled}
        for path, inner in wiring.walk():
            compiled: dict[Kind, Any] = {
                "before": inner.graph.interrupt_before_nodes,
                "after": inner.graph.interrupt_after_nodes,
            }
            for kind, nodes in compiled.items():
                for node in inner.nodes if nodes == "*" else nodes:
                    point = earlier.get((kind, node, path), Breakpoint(kind, node, path))
                    self.set(replace(point, compiled=True))

    def hit(
        self, history: History, findings: Findings, step: Step, next: Sequence[str], values: Callable[[], Any]
    ) -> str | None:
        """Why the run should stop at this step, or None."""
        for point in self:
            if point.enabled and _matches(point, history, findings, step, next):
                if point.when is None:
                    return f"Breakpoint {point.label}"
                try:
                    state = values()
                    names = {"state": state, **state} if isinstance(state, dict) else {"state": state}
                    if EvalWithCompoundTypes(names=names, functions=dict(_FUNCTIONS)).eval(point.when):
                        return f"Breakpoint {point.label}, when {point.when}"
                except Exception as error:
                    return (
                        f"The condition {point.when} of the breakpoint {point.label} failed: "
                        f"{shorten(text_of(error), 200)}. Correct it and continue."
                    )
        return None


def _check_syntax(condition: str) -> None:
    if len(condition) > _LONGEST_CONDITION:
        raise LoopscopeError(f"A condition can have at most {_LONGEST_CONDITION} characters. Shorten it.")
    try:
        ast.parse(condition.strip(), mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise LoopscopeError(
            f"The condition is not a Python expression ({getattr(error, 'msg', error)}). "
            "Write one over the state's keys, such as len(messages) > 6."
        ) from None


def _matches(
    point: Breakpoint, history: History, findings: Findings, step: Step, next: Sequence[str]
) -> bool:
    if point.kind in ("before", "after"):
        return point.path == step.path and point.target in (
            next if point.kind == "before" else history.ran(step)
        )
    if point.kind == "finding":
        return any(point.target in ("", finding.code) for finding in findings.new_at(step))
    # A subgraph begins with its parent's messages, and those are not new.
    added = [] if history.ran(step) == (START,) else added_messages(history, step)
    results = [message for message in added if isinstance(message, ToolMessage)]
    if point.kind == "tool_error":
        return any(result.status == "error" for result in results)
    answered = {result.tool_call_id for result in results}
    calls = [call for message in added if isinstance(message, AIMessage) for call in message.tool_calls]
    return any(call["name"] == point.target and call["id"] not in answered for call in calls)
