"""Finds the first difference between two steps of two traces."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any, Literal

from loopscope.analysis.traces.likeness import ABSENT, Likeness, Mismatch
from loopscope.analysis.traces.trace import Failed, OnlyListed, Subgraph, TracedCall, TraceStep, cut_off_in
from loopscope.model.channels import END, START
from loopscope.values.http import UNREAD

Kind = Literal["state", "route", "model_input", "tool_input", "request", "error", "finding", "expectation"]


@dataclass(frozen=True)
class Difference:
    kind: Kind
    node: str  # the innermost that caused it
    what: str  # such as "the key payout"
    expected: Any  # data in the form of a trace, or ABSENT
    got: Any
    step: int = 0  # within the graph that has the node
    path: tuple[str, ...] = ()  # the nodes around that graph
    checkpoint_id: str = ""  # of the step that was got
    beside: Any = field(default=None, compare=False, repr=False)  # that step's data, which may name a secret


def request_of(call: TracedCall) -> dict[str, Any]:
    if call.outside:  # the name of a request only repeats its method and its URL
        return {"request": call.input} | ({} if call.outside == "http" else {"name": call.name})
    if call.tool:
        return {"tool": call.tool, "arguments": call.input}
    known = {} if call.options is None else {"options": call.options}
    known |= {} if call.provider_options is None else {"provider_options": call.provider_options}
    return {"messages": call.input, "tools": _by_name(call.tools or []), "model": call.model, **known}


def _by_name(tools: Any) -> Any:
    try:
        return {tool.get("function", tool)["name"]: tool.get("function", tool) for tool in tools}
    except (AttributeError, KeyError, TypeError):  # such as a provider's built-in tool
        return tools


@dataclass
class Comparer:
    """Holds how two runs are to be compared. Within a step, an earlier cause wins over its effects."""

    likeness: Likeness
    job_of: Callable[[str], str] = str  # for graphs whose nodes do the same under other names
    skipped_keys: frozenset[str] = frozenset()
    sees_outside_calls: bool = True  # both runs have them recorded
    unknown: set[str] = field(default_factory=set)  # what it could not compare
    _alike_tools: dict[tuple[int, int], Any] = field(default_factory=dict, init=False)
    _cut_off: set[tuple[str, ...]] = field(default_factory=set, init=False)  # in the root's step

    def first(self, expected: TraceStep, got: TraceStep, path: tuple[str, ...] = ()) -> Difference | None:
        self.unknown.update(expected.unknown, got.unknown)
        if not path:
            self._cut_off = cut_off_in(expected)
        return _at(got, path, next(self._all(expected, got, path), None))

    def first_finding(self, expected: TraceStep, got: TraceStep) -> Difference | None:
        """For steps of the root graph that are alike in all else."""
        unreal = ["cycle_without_progress"] * self.likeness.has_loose_times
        return _at(
            got, (), next((one for one in self._findings(expected, got) if one.what not in unreal), None)
        )

    def states_differ(self, expected: TraceStep, got: TraceStep) -> bool:
        return any(self._state(expected, got))

    def call_mismatch(self, expected: TracedCall, got: TracedCall) -> Mismatch | None:
        ours, theirs = request_of(expected), request_of(got)
        if got.outside == "http" and got.input.get("body") == UNREAD:  # so it may be any
            return Mismatch(("request", "body"), "(unknown)", UNREAD)
        if (tools := (id(expected.tools), id(got.tools))) in self._alike_tools:  # most calls repeat them
            ours.pop("tools", None)
        parts = [part for part in ours if part in theirs]  # as a list, so that no pattern leaves one out
        found = self.likeness.mismatch([ours[part] for part in parts], [theirs[part] for part in parts])
        if not found:
            self._alike_tools[tools] = expected.tools, got.tools
        return found and replace(found, where=(parts[int(found.where[0])], *found.where[1:]))

    def _all(self, expected: TraceStep, got: TraceStep, path: tuple[str, ...]) -> Iterator[Difference]:
        changed, missing = self._calls(expected, got)
        changed = [(one, call) for one, call in changed if not self._only_got_further(one, call)]
        yield from (one for one, call in changed if one.kind == "tool_input" and not call.was_refused)
        yield from self._graphs(expected, got, path)
        yield from (one for one, _ in changed)
        yield from self._errors(expected.error, got)
        if got.state is not None:
            yield from map(_lost, missing)
        yield from self._questions(expected, got)
        if expected.state is None and got.state is None:
            ended = _ended_alike(expected, got)
            yield from (_lost(one) for one in missing if one.node in ended and "/#" not in one.place)
            yield from self._unapplied_writes(expected, got)
        if None not in (expected.state, got.state) and "state" not in (*expected.unknown, *got.unknown):
            yield from self._state(expected, got)
            yield from self._routes(expected, got)
        yield from self._findings(expected, got)

    def _only_got_further(self, found: Difference, call: TracedCall) -> bool:
        """How far a task gets before a failure beside it cancels it is a matter of timing."""
        return call.is_in(self._cut_off) and found == _new(call) and not call.was_refused

    def _findings(self, expected: TraceStep, got: TraceStep) -> Iterator[Difference]:
        known = [(one.code, self.job_of(one.node or "")) for one in expected.findings]
        compared = (one for one in got.findings if not isinstance(one, OnlyListed))
        for new in (one for one in compared if (one.code, self.job_of(one.node or "")) not in known):
            yield Difference("finding", new.node or _author(got), new.code, ABSENT, new.message)

    def _calls(
        self, expected: TraceStep, got: TraceStep
    ) -> tuple[list[tuple[Difference, TracedCall]], list[TracedCall]]:
        """Those that are new or changed, and those that were not made."""
        unknown = {*expected.unknown, *got.unknown}

        def counted(calls: list[TracedCall]) -> list[TracedCall]:
            seen = [one for one in calls if self.sees_outside_calls or not one.outside]
            return [
                one for one in seen if "calls" not in unknown and not (one.tool and "tool calls" in unknown)
            ]

        left, new = counted(expected.calls), []
        for call in (one for one in counted(got.calls) if one.was_refused or not one.optional):
            same = (one for one in self._rivals(call, left) if not self.call_mismatch(one, call))
            if not call.was_refused and (found := next(same, None)):
                left = [one for one in left if one is not found]
            else:
                new.append(call)
        changed = []
        for call in new:
            rivals = ((one, self.call_mismatch(one, call)) for one in self._rivals(call, left))
            before, mismatch = next(((one, found) for one, found in rivals if found), (None, None))
            left = [one for one in left if one is not before]
            changed.append((_about(call, mismatch) if mismatch else _new(call), call))
        return changed, [one for one in left if not one.optional]

    def _rivals(self, call: TracedCall, calls: list[TracedCall]) -> list[TracedCall]:
        """Those that it may stand for, the likeliest first."""
        job = self.job_of(call.node)
        rivals = (one for one in calls if one.sort == call.sort and self.job_of(one.node) == job)
        return sorted(
            rivals, key=lambda one: (bool(one.optional), one.place != call.place, one.label != call.label)
        )

    def _graphs(self, expected: TraceStep, got: TraceStep, path: tuple[str, ...]) -> Iterator[Difference]:
        """One task may run several at once, which are numbered as they happen to start."""
        left, unmatched = list(expected.graphs), []
        for graph in got.graphs:
            rivals = [one for one in left if self.job_of(one.node) == self.job_of(graph.node)]
            if same := next((one for one in rivals if not self._of_graphs(one, graph, path)), None):
                left = [one for one in left if one is not same]
            else:
                unmatched.append(graph)
        for graph in unmatched:
            rivals = [one for one in left if self.job_of(one.node) == self.job_of(graph.node)]
            found = list(filter(None, (self._of_graphs(one, graph, path) for one in rivals)))
            if found:
                yield max(found, key=lambda one: one.step)
            elif expected.state is not None or any(
                call.was_refused for one in graph.steps for call in one.calls
            ):
                yield Difference("route", graph.node, "the subgraphs that it ran", ABSENT, _nodes_of(graph))
        for graph in left if got.state is not None and not unmatched else ():
            yield Difference("route", graph.node, "the subgraphs that it ran", _nodes_of(graph), ABSENT)

    def _of_graphs(self, expected: Subgraph, got: Subgraph, path: tuple[str, ...]) -> Difference | None:
        # A subgraph that was stopped before it took its input in has no state yet to compare.
        pairs = ((a, b) for a, b in zip(expected.steps, got.steps) if (START in a.next) == (START in b.next))
        found = (self.first(a, b, (*path, got.node)) for a, b in pairs)
        first = next(filter(None, found), None)
        if first and first.node == START and first.kind == "state" and first.path == (*path, got.node):
            what = f"{first.what} that it gave its subgraph"
            return replace(first, node=got.node, what=what, path=path, checkpoint_id="")
        return first

    def _errors(self, before: Failed | None, got: TraceStep) -> Iterator[Difference]:
        now = got.error
        if not (now or (before and (got.state is not None or got.questions))):
            return
        ours, theirs = (f"{one.kind}: {one.message}".lstrip(": ") if one else ABSENT for one in (before, now))
        blamed = now or before
        if blamed and self.likeness.mismatch(ours, theirs):
            yield Difference("error", blamed.node, "the error", ours, theirs)

    def _questions(self, expected: TraceStep, got: TraceStep) -> Iterator[Difference]:
        for before, now in zip_longest(expected.questions, got.questions):
            if now is None and got.state is None:  # it has not come to it
                return
            ours, theirs = (one.question if one else ABSENT for one in (before, now))
            if found := self.likeness.mismatch(ours, theirs):
                yield _placed("state", (now or before).node, "the question that it asked", found)

    def _state(self, expected: TraceStep, got: TraceStep) -> Iterator[Difference]:
        unknown = {
            key
            for a, b in ((expected, got), (got, expected))
            for key in a.unwritten
            if key not in (b.state or {})
        }
        skipped = self.skipped_keys | unknown
        ours, theirs = (
            {key: value for key, value in (step.state or {}).items() if key not in skipped}
            for step in (expected, got)
        )
        if not (found := self.likeness.mismatch(ours, theirs)):
            return
        key = str(found.where[0])
        if len(found.where) == 1 and ABSENT in (found.expected, found.got):
            gained, lost = (
                {name: a[name] for name in a if name not in b} for a, b in ((theirs, ours), (ours, theirs))
            )
            found = Mismatch((), lost or ABSENT, gained or ABSENT)
        yield _placed("state", self._writer(key, expected, got), "the state", found)

    def _unapplied_writes(self, expected: TraceStep, got: TraceStep) -> Iterator[Difference]:
        """Of the tasks that finished in both runs, beside one that failed or waits."""
        ours = {(one.node, one.key): one.value for one in expected.wrote if expected.ran.count(one.node) == 1}
        for write in (one for one in got.wrote if one.value and one.key not in self.skipped_keys):
            if before := ours.get((write.node, write.key)):
                sides = ({write.key: one[0] if len(one) == 1 else one} for one in (before, write.value))
                if found := self.likeness.mismatch(*sides):
                    yield _placed("state", write.node, "what it wrote", found)

    def _writer(self, key: str, expected: TraceStep, got: TraceStep) -> str:
        ours, theirs = ([one for one in step.wrote if one.key == key] for step in (expected, got))
        for write in theirs:
            same = (
                one
                for one in ours
                if one.node == write.node and not self.likeness.mismatch(one.value, write.value)
            )
            if (found := next(same, None)) is None:
                return write.node
            ours = [one for one in ours if one is not found]
        return next((write.node for write in (*ours, *theirs)), _author(got))

    def _routes(self, expected: TraceStep, got: TraceStep) -> Iterator[Difference]:
        ours, theirs = (sorted(map(self.job_of, step.next)) for step in (expected, got))
        choosers = (
            node for node, targets in got.routes.items() if targets != expected.routes.get(node, targets)
        )
        if ours != theirs:
            nodes = expected.next or [END], got.next or [END]
            yield Difference("route", next(choosers, _author(got)), "the next nodes", *nodes)
        elif self.job_of is str and (found := self.likeness.mismatch(expected.sent, got.sent)):
            target = got.next[int(found.where[0])]
            senders = (node for node, targets in got.routes.items() if target in targets)
            inner = replace(found, where=found.where[1:])
            yield _placed("route", next(senders, _author(got)), f"what it sent to {target}", inner)


def _at(got: TraceStep, path: tuple[str, ...], found: Difference | None) -> Difference | None:
    if found is None or found.checkpoint_id:
        return found
    beside = [got.state, *([call.input, call.result] for call in got.calls)]
    return replace(found, step=got.step, path=path, checkpoint_id=got.checkpoint_id, beside=beside)


def _ended_alike(expected: TraceStep, got: TraceStep) -> set[str]:
    """The nodes that failed or wait in both steps. A task beside a failure may be cut off anywhere."""

    def ended(step: TraceStep) -> set[str]:
        waiting = {one.node for one in step.questions if not one.answer}
        nodes = {step.error.node} if step.error else waiting
        return {node for node in nodes if step.ran.count(node) == 1}

    return ended(expected) & ended(got) if len(expected.questions) == len(got.questions) else set()


def _new(call: TracedCall) -> Difference:
    return _about(call, Mismatch((), ABSENT, request_of(call)))


def _lost(call: TracedCall) -> Difference:
    return _about(call, Mismatch((), request_of(call), ABSENT))


def _author(step: TraceStep) -> str:
    return step.ran[0] if step.ran else "(an edit)" if step.by == "edit" else START


def _nodes_of(graph: Subgraph) -> list[str]:
    return [node for step in graph.steps for node in step.ran]


def _about(call: TracedCall, found: Mismatch) -> Difference:
    if call.outside:
        inside = replace(found, where=found.where[found.where[:1] == ("request",) :])
        what = f"the request {call.label}" if call.outside == "http" else f"the call of {call.label}"
        return _placed("request", call.node, what, inside)
    if call.tool:
        return _placed("tool_input", call.node, f"the call of {call.tool}", found)
    return _placed("model_input", call.node, "the request to the model", found)


def _placed(kind: Kind, node: str, what: str, found: Mismatch) -> Difference:
    where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in found.where).lstrip(".")
    return Difference(kind, node, f"{where} in {what}" if where else what, found.expected, found.got)
