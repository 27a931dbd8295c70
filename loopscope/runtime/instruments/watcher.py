"""Notices that a node or a router has changed the state that it was given.

Checkpoints cannot show this: a change may be lost, and Postgres stores only the keys that were written.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from loopscope.model.spans import InPlace
from loopscope.runtime.instruments.messages import equal
from loopscope.runtime.instruments.mirrors import (
    Change,
    TooLarge,
    changes,
    holds,
    mirror_of,
    parts_of,
    path_text,
)
from loopscope.runtime.instruments.updates import entries_of


class Watcher:
    """Owns the newest mirror of each key of one stream, and the live state that its coming tasks read."""

    def __init__(self) -> None:
        self._mirrors: dict[str, Any] = {}
        self._too_large: set[str] = set()
        self._live: dict[str, Any] = {}

    def expect(self, task_ids: Iterable[str], values: Any) -> None:
        self._live.update(dict.fromkeys(task_ids, values))

    def watch(self, task_id: str, state: Any) -> "Watch | None":
        live = self._live.get(task_id)
        return Watch(self, live, state) if isinstance(live, dict) else None

    def forget(self, task_id: str) -> None:
        self._live.pop(task_id, None)

    def mirrors(self, given: dict[str, Any], checked: dict[str, tuple[Any, Any]]) -> dict[str, Any]:
        """`checked` has the mirror and the value of each key that has just been seen unchanged."""
        found = {}
        for key in given.keys() - self._too_large:
            try:
                earlier, value = checked.get(key, (self._mirrors.get(key), None))
                found[key] = self._mirrors[key] = mirror_of(given[key], earlier, value)
            except TooLarge:
                self._too_large.add(key)
            except RuntimeError:  # another thread is changing it
                continue
        return found


class Watch:
    """Owns what one attempt at a task has changed: first its node, then each of its routers."""

    def __init__(self, watcher: Watcher, live: dict[str, Any], state: Any) -> None:
        self._watcher = watcher
        self._live = live
        self._found: dict[tuple[str, str], list[Change]] = {}
        self._begin("", state, {})

    def _begin(self, router: str, state: Any, checked: dict[str, tuple[Any, Any]]) -> None:
        self._router, self._state = router, state
        self._given = dict(entries_of(state))
        self._mirrors = self._watcher.mirrors(self._given, checked)

    def router_begins(self, name: str, state: Any) -> None:
        self._look()
        unchanged = [key for key in self._mirrors if (self._router, key) not in self._found]
        self._begin(name, state, {key: (self._mirrors[key], self._given[key]) for key in unchanged})

    def _look(self) -> None:
        now = entries_of(self._state)
        with suppress(RuntimeError, LookupError):  # another thread is changing it
            for key, mirror in self._mirrors.items():
                if found := list(changes(mirror, self._given[key])):
                    self._found[self._router, key] = found
            for key in {**self._given, **now}:
                is_kept = key in now and key in self._given
                if not (is_kept and (now[key] is self._given[key] or equal(now[key], self._given[key]))):
                    self._found.setdefault((self._router, key), [Change((), self._state)])

    def end(self, update: dict[Any, Any]) -> list[dict[str, Any]]:
        """One change for each key, and by preference one that the update does not account for."""
        self._look()
        described = (
            [self._described(router, key, change, update) for change in found[:20]]
            for (router, key), found in self._found.items()
        )
        return [vars(min(ones, key=lambda one: one.returned)) for ones in described]

    def _described(self, router: str, key: str, change: Change, update: dict[Any, Any]) -> InPlace:
        depth = len(change.path)
        is_written = key in update and holds(update[key], change.holder, depth)
        leaks = holds(self._live.get(key), change.holder, depth) or bool(router and is_written)
        returned = not router and key in update and (is_written or _repeats(update[key], change, leaks))
        return InPlace(f"{key}", path_text(f"{key}", change.path), router, leaks, returned)


def _repeats(written: Any, change: Change, leaks: bool) -> bool:
    """Whether what a node wrote to a key makes the same change again, or takes the place of a lost one."""
    if not leaks:
        return True
    if change.items and not change.path:
        return set(map(id, change.items)) <= set(map(id, [written, *parts_of(written)]))
    return isinstance(written, dict) and bool(change.path) and change.path[0] in written
