"""Findings about what a node wrote to the state."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import reduce
from itertools import takewhile
from operator import add
from typing import Any

from langchain_core.messages import BaseMessage

from loopscope.analysis.finding import Finding, Kind
from loopscope.analysis.mentions import at_line, line_in_node, nearest, node_source, quoted, read_of
from loopscope.analysis.superstep import Superstep, alike, superstep_into
from loopscope.history.history import History
from loopscope.history.tasks import Task
from loopscope.history.writes import Write
from loopscope.model.channels import PUSH_PATH, ROOT, START, is_state_key
from loopscope.model.journal import Failure
from loopscope.model.shape import Source
from loopscope.model.steps import Step
from loopscope.values.messages import as_messages, role_of, signature
from loopscope.values.plain import counted

KINDS = {
    "conflicting_writes": Kind(
        "Give the key a reducer, such as Annotated[list, operator.add], or let only one node write it."
    ),
    "dropped_key": Kind("Add the key to the state's schema, or leave it out of the update."),
    "repeated_by_reducer": Kind("Return only what is new: the reducer adds it to what the state has."),
}
_FIX_FOR_A_SUBGRAPH = (
    "A subgraph returns the whole of each key that it shares. Leave {0!r} out of its input_schema or its "
    "output_schema, or use a reducer that skips what it has, as add_messages does."
)
_FIX_FOR_AN_INPUT = (
    "Send only what is new: the checkpointer has the rest. Or send each message with the id that it got, "
    "so that add_messages knows it."
)


def conflicting_writes(history: History, step: Step, failure: Failure) -> Iterator[Finding]:
    shape = history.shape_of(step)
    if failure.kind == "InvalidUpdateError" and shape:
        writers = defaultdict(list)
        for task in history.tasks(step):
            for key in task.keys:
                writers[key].append(task.node)
        for key, nodes in writers.items():
            if len(nodes) > 1 and key in shape.keys_of_kind("last"):
                names = [
                    node if n == 1 else f"{counted(n, 'task')} of {node}"
                    for node, n in Counter(nodes).items()
                ]
                text = (
                    f"{' and '.join(names)} wrote {key!r} in the same step, "
                    "and it has no reducer to combine them."
                )
                found = Finding("conflicting_writes", text, node=", ".join(dict.fromkeys(nodes)))
                yield found.located(at_line(node_source(history, step, nodes[0]), quoted(key)))


def write_findings(history: History, step: Step) -> Iterator[Finding]:
    if work := superstep_into(history, step):
        for task in work.tasks:
            if task.node == START:
                yield from _dropped_from_the_input(work, task)
                yield from _sent_again(work, task)
            else:
                yield from _dropped_keys(work, task)
                yield from _repeats(work, task)


def _dropped_keys(work: Superstep, task: Task) -> Iterator[Finding]:
    shape, record = work.shape, work.records.get(task.id)
    if not (shape and record and shape.is_state_graph and task.node in shape.parts) or ROOT in shape.channels:
        return
    node = shape.parts[task.node]
    for key in record.new_keys:
        if key in shape.channels or key in task.keys or not is_state_key(key):
            continue
        # Its routers are given the whole update, and a subgraph returns its private keys too.
        is_for_a_router = any(one.source and re.search(quoted(key), one.source.text) for one in node.routers)
        if is_for_a_router or _is_a_subgraphs_own(work, task, key):
            continue
        near = nearest(key, filter(is_state_key, shape.channels))
        text = f"{task.node} returned {key!r}, which the state lacks, so it was dropped."
        yield Finding(
            "dropped_key",
            text + (f" Nearest key: {near!r}." if near else ""),
            node=task.node,
            own_fix=near and f"Write {near!r} in place of {key!r}, or add {key!r} to the state's schema.",
            subject=work.subject(task.node, key),
        ).located(line_in_node(shape, task.node, quoted(key), rf"\b{re.escape(key)}\b"))


def _is_a_subgraphs_own(work: Superstep, task: Task, key: str) -> bool:
    if work.shape and any(key in child.channels for child in work.shape.children(task.node)):
        return True
    heads = {child.namespace: child for child in work.subgraph_steps(task)}
    return any(key in work.history.snapshot(head).values for head in heads.values())


def _dropped_from_the_input(work: Superstep, task: Task) -> Iterator[Finding]:
    """Programs often pass more than a graph takes, so only what looks like a slip is a fault."""
    given, shape = work.before.values.get(START), work.shape
    if work.start.namespace or not (shape and shape.is_state_graph and isinstance(given, dict)):
        return
    if ROOT in shape.channels:
        return
    for key in map(format, given) if task.finished else ():
        channel = shape.channels.get(key)
        if (
            key in task.keys
            or (channel and channel.kind in ("untracked", "managed"))
            or given.get(key) is None
        ):
            continue
        near = None if channel else nearest(key, set(filter(is_state_key, shape.channels)) - set(given))
        lacks = "the graph's input_schema" if channel else "the state"
        text = f"The input has {key!r}, which {lacks} lacks, so it was dropped."
        yield Finding(
            "dropped_key",
            text + (f" Nearest key: {near!r}." if near else ""),
            own_fix=f"Write {near!r} in place of {key!r}."
            if near
            else f"Add it to {lacks}, or leave it out.",
            own_level=None if near else "note",
            subject=work.subject(START, key),
        )


def _sent_again(work: Superstep, task: Task) -> Iterator[Finding]:
    """The caller keeps the conversation, though the thread does too."""
    for key in task.keys:
        old: Any = work.before.values.get(key)
        new: Any = work.after.values.get(key)
        channel = work.channel(key)
        if (channel and channel.kind == "last") or not (isinstance(old, list) and isinstance(new, list)):
            continue
        written = [write.value for write in work.writes_of(task, key) if isinstance(write.value, list)]
        # What takes the place of the list, or of its messages, leaves it no longer than itself.
        if not (old and len(new) > max(len(old), *map(len, written), 0) and _begins_with(new, old[:1])):
            continue
        had, added = work.before.message_lists.get(key), new[len(old) :]
        if had and (messages := as_messages(added)):
            count, noun = _said_before(had, messages), "message"
        else:
            is_all = (
                _begins_with(added, old) and _is_varied(old) and (added != old or _was_built_up(work, key))
            )
            count, noun = len(old) * is_all, "item"
        if count:
            yield Finding(
                "repeated_by_reducer",
                f"The input has {counted(count, noun)} that {key!r} had already, and the reducer added "
                f"{'them' if count > 1 else 'it'} again.",
                node=START,
                own_fix=_FIX_FOR_AN_INPUT,
                subject=work.subject(START, key),
                fails_a_replay=False,
            )


def _said_before(had: list[BaseMessage], added: list[BaseMessage]) -> int:
    """A user may well say "yes" twice. So it takes a reply that comes back, or all that the user has said.

    A caller's own log often has only texts, and may have only the last few.
    """
    if len(added) < 2:
        return 0
    old, new = ([(role_of(one), one.text.strip()) for one in some] for some in (had, added))
    known = {said for said in old if said[1]}
    again = [said for said in new[:-1] if said in known]
    asked, asks = ([said for said in some if said[0] == "human"] for some in (old, new))
    has_all_asked = 0 < len(asked) < len(asks) and asks[: len(asked)] == asked
    return len(again) if has_all_asked or any(role == "ai" for role, _ in again) else 0


def _repeats(work: Superstep, task: Task) -> Iterator[Finding]:
    for key in task.keys:
        old: Any = work.before.values.get(key)
        new: Any = work.after.values.get(key)
        channel = work.channel(key)
        if (channel and channel.kind == "last") or not _may_hold_it_twice(old, new):
            continue
        is_a_list, record = isinstance(old, list), work.records.get(task.id)
        from_a_subgraph = _was_given_to_a_subgraph(work, task, key, old)
        is_certain = from_a_subgraph or (record is not None and key in record.handed_back)
        source = node_source(work.history, work.start, task.node)
        addition = _addition_to(key, source)
        adds_to_it = bool(source and not task.path.startswith(PUSH_PATH) and re.search(addition, source.text))
        if not (is_a_list or is_certain or adds_to_it):
            continue
        own = next((write.value for write in work.writes_of(task, key)), None)
        if is_a_list:
            if not (isinstance(own, list) and len(new) >= len(old) + len(own) and _begins_with(own, old)):
                continue
            is_repeated = is_certain or _is_no_coincidence(work, task, key, own)
            if not is_repeated and record is None:
                yield from _possible_repeat(work, task, key)
        else:
            is_repeated = (
                type(own) is type(old)
                and (
                    (is_certain and own == old)
                    or (adds_to_it and _goes_beyond(own, old))
                    or (from_a_subgraph and _adds_up_inside(work, task, key))
                )
                and _is_the_sum(new, old, work.writes(key))
            )
        if is_repeated:
            what = f"the {counted(len(old), 'item')}" if isinstance(old, list) else "the value"
            them = "them" if isinstance(old, list) and len(old) > 1 else "it"
            yield Finding(
                "repeated_by_reducer",
                f"{task.node} handed back {what} of {key!r} that it was given, "
                f"and the reducer added {them} again.",
                node=task.node,
                own_fix=_FIX_FOR_A_SUBGRAPH.format(key) if from_a_subgraph else None,
                subject=work.subject(task.node, key),
            ).located(at_line(source, addition, r"\breturn\b"))


def _possible_repeat(work: Superstep, task: Task, key: str) -> Iterator[Finding]:
    """With no record of the task, the same items may have been handed back, or made again."""
    old = work.before.values[key]
    if _is_varied(old) and task.node not in work.history.ran(_origin(work, key)):
        text = (
            f"{task.node} wrote the {counted(len(old), 'item')} that {key!r} already had, and the reducer "
            "added them again. The database does not say whether it handed them back or made them anew."
        )
        subject = work.subject(task.node, key)
        yield Finding("repeated_by_reducer", text, node=task.node, own_level="note", subject=subject)


def _addition_to(key: str, source: Source | None) -> str:
    """A pattern for code that gives a key its own value and more. The state is the first parameter."""
    first = source and re.search(r"(?:def \w+\(\s*(?:self,\s*)?|lambda )(\w+)", source.text)
    state = first[1] if first else "state"
    read = rf"\b{state}(\[{quoted(key)}\]|\.get\({quoted(key)}[^)]*\)|\.{re.escape(key)}\b)"
    return rf"{quoted(key)}\s*:\s*{read}\s*\+|{read}\s*\+="


def _may_hold_it_twice(old: Any, new: Any) -> bool:
    if type(old) is not type(new) or type(old) not in (list, str, int, float) or not old:
        return False
    return (
        len(new) >= 2 * len(old) and _begins_with(new, old) if type(old) in (list, str) else bool(new != old)
    )


def _begins_with(whole: Any, start: Any) -> bool:
    return _says_the_same(whole[: len(start)], start)


def _says_the_same(one: Any, other: Any) -> bool:
    """A message may be handed back in another form: a dict for an object, or with a new id."""
    if alike(one, other):
        return True
    ours, theirs = as_messages(one), as_messages(other)
    if not (ours and theirs and len(ours) == len(theirs)):
        return False
    return all(signature(a) == signature(b) for a, b in zip(ours, theirs, strict=True))


def _goes_beyond(own: Any, old: Any) -> bool:
    return _begins_with(own, old) if isinstance(old, str) else bool(abs(own) > abs(old))


def _is_the_sum(new: Any, old: Any, writes: list[Write]) -> bool:
    values = [write.value for write in writes]
    return all(type(value) is type(old) for value in values) and bool(new == reduce(add, values, old))


def _was_given_to_a_subgraph(work: Superstep, task: Task, key: str, old: Any) -> bool:
    """And the task returned what the subgraph did."""
    steps, history = work.subgraph_steps(task), work.history
    first = next((step for step in steps if history.ran(step) == (START,)), None)
    if first is None or not _says_the_same(history.snapshot(first).values.get(key), old):
        return False
    result = history.snapshot(history.head(first.namespace)).values.get(key)
    return any(alike(write.value, result) for write in work.writes_of(task, key))


def _adds_up_inside(work: Superstep, task: Task, key: str) -> bool:
    children = work.shape.children(task.node) if work.shape else ()
    return any(key in child.keys_of_kind("reducer") for child in children)


def _is_no_coincidence(work: Superstep, task: Task, key: str, written: list[Any]) -> bool:
    """A node in a loop may well write the same items each time."""
    old = work.before.values[key]
    ids = [item.id if isinstance(item, BaseMessage) else None for item in old]
    if all(ids) and ids == [getattr(item, "id", None) for item in written[: len(old)]]:
        return True
    if work.is_a_graph(task.node):
        return not work.subgraph_steps(task) and _adds_up_inside(work, task, key)
    source = node_source(work.history, work.start, task.node)
    reads_it = bool(source and re.search(read_of(key), source.text))
    if len(written) > len(old):
        return reads_it or _is_varied(old)
    return _is_varied(old) and _was_built_up(work, key)


def _is_varied(items: list[Any]) -> bool:
    return not all(_says_the_same([item], items[:1]) for item in items)


def _origin(work: Superstep, key: str) -> Step:
    """The step at which a key got the value that the work began with."""
    history, value = work.history, work.before.values[key]
    earlier = history.ancestors(work.start)
    return [*takewhile(lambda step: alike(history.snapshot(step).values.get(key), value), earlier)][-1]


def _was_built_up(work: Superstep, key: str) -> bool:
    """No one write made the list, so a write that has all of it cannot be that write made again."""
    before, value = work.history.parent(_origin(work, key)), work.before.values[key]
    part = work.history.snapshot(before).values.get(key) if before else None
    return isinstance(part, list) and 0 < len(part) < len(value) and _begins_with(value, part)


STEP_CHECKS = (write_findings,)
FAILURE_CHECKS = (conflicting_writes,)
