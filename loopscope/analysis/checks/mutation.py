"""Findings about state that was changed in place, and not by a write."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from langchain_core.messages import BaseMessage

from loopscope.analysis.finding import Finding, Kind
from loopscope.analysis.mentions import at_line, node_source, read_of
from loopscope.analysis.reducers import changes_its_argument, place_of_the_change
from loopscope.analysis.superstep import Superstep, alike, superstep_into
from loopscope.history.history import History
from loopscope.model.channels import PUSH_PATH, START
from loopscope.model.shape import Router, Source
from loopscope.model.spans import InPlace, NodeSpan
from loopscope.model.steps import Step
from loopscope.values.messages import signature

KINDS = {
    "changed_in_place": Kind("Leave the given state as it is. Change a copy, and return it in the update.")
}
_FIX_FOR_A_ROUTER = (
    "A router can only choose. Move the change into a node, and return it in that node's update."
)
_FIX_FOR_A_REDUCER = "Return a new value from the reducer, such as left + right or {**left, **right}."
_ADD_MESSAGES = "langgraph.graph.message."
_APPENDING = ("_operator.add", "_operator.concat", _ADD_MESSAGES)
_CHANGES = (
    r"(\[[^\]\n]*\]|\.\w+|\))*\s*([-+|*]?=(?!=)|\.(append|extend|insert|update|add|pop|remove|clear|sort)\()"
)

Culprit = tuple[str, Router | None]  # a node, and its router if that did it


def changed_in_place(history: History, step: Step) -> Iterator[Finding]:
    work = superstep_into(history, step)
    if work is None or START in work.before.next:
        return
    blamed = set()
    for key in dict.fromkeys(key for task in work.tasks for key in task.keys):
        if found := _by_its_reducer(work, key):
            blamed.add(key)
            yield found
    for (key, leaks), seen in _watched(work).items():
        if key not in blamed or not leaks:
            yield _finding(work, key, [culprit for culprit, _ in seen], seen[0][1].place, leaks=leaks)
    watched = {change["key"] for record in work.records.values() for change in record.changes}
    for key in _leaked(work):
        if key not in blamed | watched and not _happened_inside(work, key):
            yield _finding(work, key, [], key, leaks=True)


def keys_changed_in_place(history: History, step: Step) -> dict[str, str]:
    """Who changed each key whose stored value shows such a change."""
    work = superstep_into(history, step)
    if work is None or START in work.before.next or not (keys := _leaked(work)):
        return {}
    seen = _watched(work)
    return {key: _who(work, [culprit for culprit, _ in seen.get((key, True), ())]) for key in keys}


# What a held stream saw


def _watched(work: Superstep) -> dict[tuple[str, bool], list[tuple[Culprit, InPlace]]]:
    """By key, and by whether the change leaks. Tasks that run together see each other's leaks."""
    found = defaultdict(list)
    changes = [
        (task, InPlace(**fields))
        for task in work.tasks
        for fields in (work.records[task.id].changes if task.id in work.records else ())
    ]
    accounted = {change.key for _, change in changes if change.returned and change.leaks}
    for task, change in changes:
        key, channel = change.key, work.channel(change.key)
        if work.shape is None or channel is None or channel.kind in ("untracked", "managed"):
            continue
        routers = work.shape.parts[task.node].routers if task.node in work.shape.parts else ()
        router = next((one for one in routers if one.name == change.router), None)
        source = router.source if router else node_source(work.history, work.start, task.node)
        if not change.leaks:
            # A Send's payload is the task's own, to work in as it likes.
            is_own = key in task.keys or (bool(task.keys) and task.path.startswith(PUSH_PATH))
            is_meant = (source and source.in_library) or (is_own and not change.router)
        elif channel.kind == "last" and work.writers(key):
            is_meant = not (change.router and key in task.keys)
        elif change.returned:
            is_meant = key in work.records[task.id].handed_back or not _has_more_than_was_written(work, key)
        else:
            is_meant = (key in accounted and not change.router) or _happened_inside(work, key)
        if not is_meant:
            found[key, change.leaks].append(((task.node, router), change))
    return found


def _happened_inside(work: Superstep, key: str) -> bool:
    """A subgraph shares its parent's objects, and has the finding at the step that is to blame."""
    history = work.history
    for child in history.children(work.start):
        records = history.journal.of(child.id, NodeSpan)
        if any(change["key"] == key and change["leaks"] for one in records for change in one.changes):
            return True
        if (inner := superstep_into(history, child)) and key in _leaked(inner):
            return True
    return False


# What the checkpoints show


def _leaked(work: Superstep) -> list[str]:
    before, after = work.before, work.after
    found = []
    for key, new in after.values.items():
        channel = work.channel(key)
        if key not in before.values or key not in after.versions or (channel and channel.computed):
            continue
        if before.versions.get(key) == after.versions[key]:
            if not alike(old := before.values[key], new) and not alike(_without_ids(old), _without_ids(new)):
                found.append(key)
        elif channel and channel.reducer.startswith(_APPENDING) and _is_unexplained(work, key):
            found.append(key)
    return found


def _without_ids(value: Any) -> Any:
    """LangGraph gives a message its id in place, wherever else the message is kept."""
    if isinstance(value, list):
        return list(map(_without_ids, value))
    if isinstance(value, dict):
        return {key: _without_ids(item) for key, item in value.items()}
    return signature(value) if isinstance(value, BaseMessage) else value


def _is_unexplained(work: Superstep, key: str) -> bool:
    """A key whose reducer only adds has other items at its start, and no write accounts for that."""
    old, new = work.before.values[key], work.after.values[key]
    if not (isinstance(old, list) and isinstance(new, list)) or alike(old, new[: len(old)]):
        return False
    writes = [write.value for write in work.writes(key)]
    ids = {_text_in(item, "id") for item in old if not isinstance(item, dict)} - {None}
    items = [item for value in writes for item in (value if isinstance(value, list) else [value])]
    # Anything else may be an Overwrite, a RemoveMessage, or a message that replaces another.
    only_adds = all(isinstance(value, list | BaseMessage) for value in writes) and not any(
        _text_in(item, "id") in ids or _text_in(item, "type") == "remove"
        for item in (items if key in work.after.message_lists or ids else ())
    )
    is_whole = bool(writes) and len(new) >= len(old) + len(items)
    return only_adds and is_whole and not alike(_without_ids(old), _without_ids(new[: len(old)]))


def _text_in(item: Any, name: str) -> str | None:
    """The user's own items may have anything under that name, hashable or not."""
    value = item.get(name) if isinstance(item, dict) else getattr(item, name, None)
    return None if value is None else str(value)


def _has_more_than_was_written(work: Superstep, key: str) -> bool:
    old, new = work.before.values.get(key), work.after.values.get(key)
    if not (isinstance(old, list) and isinstance(new, list)):
        return False
    written = sum(len(one.value) if isinstance(one.value, list) else 1 for one in work.writes(key))
    return len(new) > len(old) + written


def _by_its_reducer(work: Superstep, key: str) -> Finding | None:
    """A router reads a trial of its node's writes. A reducer that works in place makes that trial count."""
    channel, shape = work.channel(key), work.shape
    if not (shape and channel and (channel.source or changes_its_argument(channel))):
        return None
    old, new = work.before.values.get(key), work.after.values.get(key)
    if not isinstance(new, list | dict | set):
        return None
    is_in_place, writers = changes_its_argument(channel), work.writers(key)
    routed = [task for task in writers if task.node in shape.parts and shape.parts[task.node].routers]
    written = [write.value for write in work.writes(key)] if routed and _ends_in_a_repeat(new, old) else []
    is_doubled = _exceeds(new, old, written, with_numbers=is_in_place)
    twice = next((task for task in routed if is_in_place or not _shows_a_change(work, task.node, key)), None)
    twice = twice if is_doubled else None
    if not (twice or is_in_place):
        return None
    name = channel.reducer.rpartition(".")[2]
    result = (
        f"LangGraph also calls it for the router of {twice.node}, so that node's write was applied twice."
        if twice
        else "LangGraph also calls it for a node's router, which then applies that node's write twice."
    )
    return Finding(
        "changed_in_place",
        f"The reducer {name} changes {key!r} in place. {result}",
        node=twice.node if twice else writers[0].node,
        own_fix=_FIX_FOR_A_REDUCER,
        own_level=None if twice else "note",
        subject=work.subject(key, "reducer"),
    ).located(place_of_the_change(channel))


def _shows_a_change(work: Superstep, node: str, key: str) -> bool:
    """Whether the code of the node or of its routers can be seen to change the key."""
    part = work.shape.parts[node] if work.shape else None
    sources = [part.source, *(router.source for router in part.routers)] if part else []
    return any(one and re.search(f"({read_of(key)}){_CHANGES}", one.text) for one in sources)


def _ends_in_a_repeat(new: Any, old: Any) -> bool:
    """It may have. This spares most steps the reading of their writes."""
    if isinstance(new, dict):
        before = old if isinstance(old, dict) else {}
        return any(_ends_in_a_repeat(part, before.get(key)) for key, part in new.items())
    if isinstance(new, list) and isinstance(old, list | None):
        return any(alike(item, new[-1]) for item in new[len(old or ()) : -1])
    return type(new) in (int, float) and bool(new != old)


def _exceeds(new: Any, old: Any, written: list[Any], *, with_numbers: bool) -> bool:
    """Whether a value, or an entry of it, has gained more of what was written than the writes hold."""
    if isinstance(new, dict):
        before, updates = old if isinstance(old, dict) else {}, [w for w in written if isinstance(w, dict)]
        return any(
            _exceeds(
                new.get(key),
                before.get(key),
                [u[key] for u in updates if key in u],
                with_numbers=with_numbers,
            )
            for key in {key for update in updates for key in update}
        )
    if isinstance(new, list) and isinstance(old, list | None):
        items = [item for value in written for item in (value if isinstance(value, list) else [value])]
        added = new[len(old or ()) :]
        return 0 < len(items) < len(added) and all(any(alike(one, item) for item in items) for one in added)
    if not with_numbers or any(type(one) not in (int, float) for one in (new, old or 0, *written)):
        return False
    return any(written) and new not in written and bool(new == (old or 0) + 2 * sum(written))


# Wording


def _who(work: Superstep, culprits: list[Culprit]) -> str:
    if culprits:
        names = (f"the router {router.function} of {node}" if router else node for node, router in culprits)
        return " or ".join(dict.fromkeys(names))
    nodes, shape = list(dict.fromkeys(work.before.next)), work.shape
    parts = [shape.parts[node] for node in nodes if shape and node in shape.parts]
    routers = [
        one.function for part in parts for one in part.routers if not (one.source and one.source.in_library)
    ]
    return " or ".join([*nodes, *(f"the router {name}" for name in routers), *["a router"] * (shape is None)])


def _source(work: Superstep, key: str, culprits: list[Culprit]) -> Source | None:
    """Among several that may have done it, only one whose code is seen to."""
    shape = work.shape
    nodes = [node for node in dict.fromkeys(work.before.next) if shape and node in shape.parts]
    suspects = culprits or [(n, router) for n in nodes if shape for router in (None, *shape.parts[n].routers)]
    found = {r.source if r else node_source(work.history, work.start, node) for node, r in suspects}
    change = f"({read_of(key)}){_CHANGES}"
    if len(found) > 1:
        found = {source for source in found if source and re.search(change, source.text)}
    return at_line(found.pop(), change, read_of(key)) if len(found) == 1 else None


def _finding(work: Superstep, key: str, culprits: list[Culprit], place: str, *, leaks: bool) -> Finding:
    who, part = _who(work, culprits), "" if place == key else f", at {place}"
    if not leaks:
        result = "It is in no update, so the change was lost."
    elif alike(work.before.values.get(key), work.after.values.get(key)):
        result = (
            "No node wrote it. Later nodes see the change, but it was not stored, so a resumed run does not."
        )
    else:
        result = "No node wrote that change, yet later nodes see it. A checkpoint may or may not have it."
    opening = "T" + who[1:] if who.startswith("the router ") else who
    nodes = [node for node, _ in culprits] or work.before.next
    return Finding(
        "changed_in_place",
        f"{opening} changed {key!r} in place{part}. {result}",
        node=", ".join(dict.fromkeys(nodes)),
        own_fix=_FIX_FOR_A_ROUTER if culprits and all(router for _, router in culprits) else None,
        subject=work.subject(key, who, leaks),
    ).located(_source(work, key, culprits))


STEP_CHECKS = (changed_in_place,)
