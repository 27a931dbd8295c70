"""Tells that a run is going round, and that each round does what the one before it did."""

from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from langchain_core.messages import AIMessage, BaseMessage

from loopscope.analysis.result_ids import differ_only_by_ids
from loopscope.analysis.superstep import Superstep, superstep_into
from loopscope.analysis.traces.generated import ID
from loopscope.history.history import History
from loopscope.model.readings import Readings, ids_in
from loopscope.model.steps import Step
from loopscope.values.messages import role_of, signature
from loopscope.values.plain import to_json

ROUNDS = 3
_LONGEST_ROUND = 12


class _Move(NamedTuple):
    """What a step did. The ids of messages and of calls are no part of it."""

    nodes: tuple[str, ...]
    changes: int  # a hash
    gist: int  # a hash of those without the ids that its code generated, and without what is `said`
    said: tuple[Any, ...]  # the contents of its messages
    is_idle: bool
    replies: tuple[bool, ...]  # for each reply that it added, whether that calls a tool

    def is_near(self, other: "_Move") -> bool:
        return self.gist == other.gist and all(map(differ_only_by_ids, self.said, other.said))


@dataclass(frozen=True)
class _Trace:
    moves: tuple[_Move, ...] = ()  # newest first
    # For each length of round, how many steps have fitted it.
    repeats: tuple[int, ...] = (0,) * _LONGEST_ROUND
    near_repeats: tuple[int, ...] = (0,) * _LONGEST_ROUND  # the same, by their gists
    depth: int = 0  # how many steps, up to this one, it builds on


@dataclass(frozen=True)
class Cycle:
    nodes: tuple[str, ...]
    rounds: int
    is_idle: bool  # the state does not change at all
    replies: tuple[bool, ...]  # of one round
    differs_by_ids: bool  # its rounds are alike, but for an id or a time that each makes anew

    @property
    def is_one_call_repeated(self) -> bool:
        """That has a finding of its own."""
        return self.replies == (True,) and not self.differs_by_ids


_traces: WeakKeyDictionary[History, dict[str, _Trace]] = WeakKeyDictionary()


def cycle_at(history: History, step: Step) -> Cycle | None:
    """Steps are asked about in the order of their branch, and each builds on the one before it."""
    traces = _traces.setdefault(history, {})
    before = traces.get(step.parent or "", _Trace())
    if step.id not in traces or traces[step.id].depth <= before.depth:  # it was asked about out of turn
        traces[step.id] = _extended(before, superstep_into(history, step))
    trace = traces[step.id]
    return _cycle(trace, differs_by_ids=False) or _cycle(trace, differs_by_ids=True)


def _cycle(trace: _Trace, *, differs_by_ids: bool) -> Cycle | None:
    for length, repeats in enumerate(trace.near_repeats if differs_by_ids else trace.repeats, 1):
        if (rounds := repeats // length + 1) >= ROUNDS:
            moves = trace.moves[:length][::-1]
            nodes = tuple(dict.fromkeys(node for move in moves for node in move.nodes))
            replies = sum((move.replies for move in moves), ())
            return Cycle(nodes, rounds, all(move.is_idle for move in moves), replies, differs_by_ids)
    return None


def _extended(trace: _Trace, work: Superstep | None) -> _Trace:
    if work is None or any(task.answers for task in work.tasks):  # a person has had a say
        return _Trace(depth=trace.depth + 1)
    move = _move(work)
    repeats = _counted_on(trace.repeats, [one.changes == move.changes for one in trace.moves])
    near = _counted_on(trace.near_repeats, list(map(move.is_near, trace.moves)))
    return _Trace((move, *trace.moves[: _LONGEST_ROUND - 1]), repeats, near, trace.depth + 1)


def _counted_on(repeats: tuple[int, ...], fits: list[bool]) -> tuple[int, ...]:
    return tuple(count + 1 if fit else 0 for count, fit in zip(repeats, fits + [False] * _LONGEST_ROUND))


def _move(work: Superstep) -> _Move:
    changes: list[Any] = []
    gists: list[Any] = []
    said: list[Any] = []
    replies: list[bool] = []
    for key, value in work.after.values.items():
        old = work.before.values.get(key)
        if _are_equal(old, value):
            continue
        grew = isinstance(old, list) and isinstance(value, list) and _are_equal(old, value[: len(old)])
        new = value[len(old or ()) :] if grew else value
        gist = _entries_beyond(old, new) if isinstance(old, dict) and isinstance(new, dict) else new
        if isinstance(new, list):
            gist = [_gist_of(item) if isinstance(item, BaseMessage) else item for item in new]
            said += [item.content for item in new if isinstance(item, BaseMessage)]
            replies += [bool(item.tool_calls) for item in new if isinstance(item, AIMessage)]
            new = [signature(item) if isinstance(item, BaseMessage) else item for item in new]
        changes.append((key, grew, new))
        gists.append((key, grew, gist))
    # An agent's Sends repeat its reply, with ids. Those of other graphs may be all that moves on.
    is_calling = any(getattr(last, "tool_calls", None) for last in work.after.messages[-1:])
    sent = [] if replies or is_calling else [send.arg for send in work.after.sends]
    nodes = work.before.next
    exact, gist = repr((nodes, changes, sent)), _without_own_ids(work, repr((nodes, gists, sent)))
    return _Move(nodes, hash(exact), hash(gist), tuple(said), not changes, tuple(replies))


def _gist_of(message: BaseMessage) -> Any:
    """The ids in a call stay: a model that deletes one record after another is getting somewhere."""
    calls = [(call["name"], to_json(call["args"])) for call in getattr(message, "tool_calls", ())]
    return role_of(message), calls


def _entries_beyond(old: dict[Any, Any], new: dict[Any, Any]) -> Any:
    """What is kept under a new id each round makes a dict that is never the same twice."""
    changed = [(key, one) for key, one in new.items() if key not in old or not _are_equal(old[key], one)]
    return changed, [key for key in old if key not in new]


def _without_own_ids(work: Superstep, text: str) -> str:
    """In any other value, an id may be a cursor. So only those that its tasks generated are taken out."""
    readings = work.history.journal.of(work.start.id, Readings)
    own = {id.replace("-", "") for one in readings for id in ids_in(one.taken)}
    return ID.sub(lambda id: "…" if id[0].replace("-", "") in own else id[0], text) if own else text


def _are_equal(one: Any, other: Any) -> bool:
    try:
        return bool(one == other)
    except ValueError:  # arrays have no truth value
        return False
