"""Tells that a run is going round, and that each round does what the one before it did."""

from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from langchain_core.messages import AIMessage, BaseMessage

from loopscope.analysis.superstep import Superstep, superstep_into
from loopscope.history.history import History
from loopscope.model.steps import Step
from loopscope.values.messages import signature

ROUNDS = 3
_LONGEST_ROUND = 12


class _Move(NamedTuple):
    """What a step did. Two are equal if the same nodes made the same changes, apart from ids."""

    nodes: tuple[str, ...]
    changes: int  # a hash
    is_idle: bool
    replies: tuple[bool, ...]  # for each reply that it added, whether that calls a tool


@dataclass(frozen=True)
class _Trace:
    moves: tuple[_Move, ...] = ()  # newest first
    # For each length of round, how many steps have fitted it.
    repeats: tuple[int, ...] = (0,) * _LONGEST_ROUND
    depth: int = 0  # how many steps, up to this one, it builds on


@dataclass(frozen=True)
class Cycle:
    nodes: tuple[str, ...]
    rounds: int
    is_idle: bool  # the state does not change at all
    replies: tuple[bool, ...]  # of one round

    @property
    def is_one_call_repeated(self) -> bool:
        """That has a finding of its own."""
        return self.replies == (True,)


_traces: WeakKeyDictionary[History, dict[str, _Trace]] = WeakKeyDictionary()


def cycle_at(history: History, step: Step) -> Cycle | None:
    """Steps are asked about in the order of their branch, and each builds on the one before it."""
    traces = _traces.setdefault(history, {})
    before = traces.get(step.parent or "", _Trace())
    if step.id not in traces or traces[step.id].depth <= before.depth:  # it was asked about out of turn
        traces[step.id] = _extended(before, superstep_into(history, step))
    trace = traces[step.id]
    for length, repeats in enumerate(trace.repeats, 1):
        if (rounds := repeats // length + 1) >= ROUNDS:
            moves = trace.moves[:length][::-1]
            nodes = tuple(dict.fromkeys(node for move in moves for node in move.nodes))
            return Cycle(nodes, rounds, all(m.is_idle for m in moves), sum((m.replies for m in moves), ()))
    return None


def _extended(trace: _Trace, work: Superstep | None) -> _Trace:
    if work is None or any(task.answers for task in work.tasks):  # a person has had a say
        return _Trace(depth=trace.depth + 1)
    move = _move(work)
    fits = [move == earlier for earlier in trace.moves] + [False] * _LONGEST_ROUND
    repeats = tuple(count + 1 if fit else 0 for count, fit in zip(trace.repeats, fits))
    return _Trace((move, *trace.moves[: _LONGEST_ROUND - 1]), repeats, trace.depth + 1)


def _move(work: Superstep) -> _Move:
    changes: list[Any] = []
    replies: list[bool] = []
    for key, value in work.after.values.items():
        old = work.before.values.get(key)
        if _are_equal(old, value):
            continue
        grew = isinstance(old, list) and isinstance(value, list) and _are_equal(old, value[: len(old)])
        new = value[len(old or ()) :] if grew else value
        if isinstance(new, list):
            replies += [bool(item.tool_calls) for item in new if isinstance(item, AIMessage)]
            new = [signature(item) if isinstance(item, BaseMessage) else item for item in new]
        changes.append((key, grew, new))
    # An agent's Sends repeat its reply, with ids. Those of other graphs may be all that moves on.
    is_calling = any(getattr(last, "tool_calls", None) for last in work.after.messages[-1:])
    sent = [] if replies or is_calling else [send.arg for send in work.after.sends]
    return _Move(work.before.next, hash(repr((changes, sent))), not changes, tuple(replies))


def _are_equal(one: Any, other: Any) -> bool:
    try:
        return bool(one == other)
    except ValueError:  # arrays have no truth value
        return False
