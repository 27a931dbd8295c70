"""Keeps a file small: a long value is stored once, and a state is given by its changes."""

import json
from collections import Counter
from collections.abc import Callable
from hashlib import blake2b
from typing import Any

from loopscope.model.errors import LoopscopeError
from loopscope.values.exact import KIND

_SHORTEST = 200  # characters. What is shorter reads better where it is used
_SHARED = "value"
_STRUCTURE = ("steps", "calls", "graphs", "questions", "wrote", "readings")  # these stay where they are


def shared(body: dict[str, Any]) -> dict[str, Any]:
    """With a table `values`, and a reference to it in place of each value that is there."""
    known: dict[int, tuple[bytes, int]] = {}  # the digest and the size of each object, by its id
    counts: Counter[bytes] = Counter()
    numbers: dict[bytes, int] = {}
    values: dict[str, Any] = {}

    def measure(data: Any) -> tuple[bytes, int]:
        if id(data) not in known:
            inner = [measure(item) for item in _items(data)]
            own = json.dumps(list(data) if isinstance(data, dict) else [] if inner else data)
            digest = blake2b(
                b"".join([type(data).__name__.encode(), own.encode(), *(one for one, _ in inner)])
            )
            known[id(data)] = digest.digest(), len(own) + sum(size for _, size in inner)
        return known[id(data)]

    def count(data: Any) -> Any:
        digest, size = measure(data)
        counts[digest] += 1
        if size >= _SHORTEST and counts[digest] == 1:  # what is inside a repeat is not repeated
            _mapped(data, count)
        return data

    def refer(data: Any) -> Any:
        digest, size = measure(data)
        if size < _SHORTEST or counts[digest] < 2:
            return data if size < _SHORTEST else _mapped(data, refer)
        if digest not in numbers:
            value = _mapped(data, refer)
            numbers[digest] = len(values) + 1
            values[str(numbers[digest])] = value
        return {KIND: _SHARED, "number": numbers[digest]}

    def each_value(change: Callable[[Any], Any]) -> dict[str, Any]:
        steps = [_with_values(step, change) for step in body["steps"]]
        tables = {
            name: _mapped(body[name], lambda one: _mapped(one, change)) for name in ("messages", "tools")
        }
        return {"steps": steps, **tables}

    each_value(count)
    return {**each_value(refer), "values": values}


def _items(data: Any) -> Any:
    return data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()


def _mapped(data: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(data, dict):
        return {key: change(item) for key, item in data.items()}
    return list(map(change, data)) if isinstance(data, list) else data


def _with_values(record: dict[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    """Of a step, or of one of its calls or the like."""
    return {
        name: [_with_values(one, change) for one in part] if name in _STRUCTURE else change(part)
        for name, part in record.items()
    }


class Unsharer:
    """Owns the values that it has put together. Each is made once, and counted wherever it is used."""

    def __init__(self, values: dict[int, Any], spend: Callable[[int], None]) -> None:
        """`spend` hears the length of each list and dict."""
        self._values = values
        self._spend = spend
        self._spent = 0
        self._whole: dict[int, tuple[Any, int]] = {}  # each with the number of its items, at any depth

    def unshared(self, data: Any, below: float = float("inf")) -> Any:
        """A value refers only to those before it."""
        if isinstance(data, dict) and data.get(KIND) == _SHARED:
            number = data.get("number")
            if number not in self._values or number >= below:
                raise LoopscopeError(f"It refers to value {number}, which it does not hold")
            return self._value(number)
        if isinstance(data, dict | list):
            self._count(len(data))
        return _mapped(data, lambda item: self.unshared(item, below))

    def _value(self, number: int) -> Any:
        if number in self._whole:
            self._count(self._whole[number][1])
        else:
            before = self._spent
            self._whole[number] = self.unshared(self._values[number], number), self._spent - before
        return self._whole[number][0]

    def _count(self, items: int) -> None:
        self._spent += items
        self._spend(items)


def changes(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    """A list or a long text that has only grown is given by its new end, and a dict by its own changes."""
    found: dict[str, Any] = {
        "set": {},
        "added": {},
        "changed": {},
        "removed": [key for key in before if key not in after],
    }
    for key, value in after.items():
        old = before.get(key)
        if key in before and _are_equal(old, value):
            continue
        if _has_grown(old, value):
            found["added"][key] = value[len(old or ()) :]
        elif _keeps_an_entry(old, value):
            found["changed"][key] = changes(old or {}, value)
        else:
            found["set"][key] = value
    return {name: part for name, part in found.items() if part}


def changed(before: dict[str, Any], how: dict[str, Any], spend: Callable[[int], None]) -> dict[str, Any]:
    """The reverse of `changes`."""
    after = {key: value for key, value in before.items() if key not in how.get("removed", ())} | how.get(
        "set", {}
    )
    for key, more in how.get("added", {}).items():
        after[key] = after[key] + more
        spend(len(after[key]) // (100 if isinstance(more, str) else 1))
    spend(len(after))
    return after | {key: changed(after[key], inner, spend) for key, inner in how.get("changed", {}).items()}


def _has_grown(old: Any, new: Any) -> bool:
    if type(old) is str and type(new) is str:
        return len(old) >= _SHORTEST and new.startswith(old)
    return type(old) is list and type(new) is list and bool(old) and _are_equal(old, new[: len(old)])


def _keeps_an_entry(old: Any, new: Any) -> bool:
    """And the order of its keys, which a node may print."""
    if type(old) is not dict or type(new) is not dict or KIND in old or KIND in new:
        return False
    kept = [key for key in old if key in new]
    return kept == list(new)[: len(kept)] and any(_are_equal(old[key], new[key]) for key in kept)


def _are_equal(ours: Any, theirs: Any) -> bool:
    """Unlike ==, it tells 1 from 1.0 and True, and minds the order of keys."""
    if ours is theirs or type(ours) is not type(theirs):
        return ours is theirs
    if isinstance(ours, dict):
        return list(ours) == list(theirs) and all(map(_are_equal, ours.values(), theirs.values()))
    if isinstance(ours, list):
        return len(ours) == len(theirs) and all(map(_are_equal, ours, theirs))
    return bool(ours == theirs)
