"""The breakpoints of a program's graphs. They are stored, so that they hold from its next start too."""

import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from loopscope.debugger.breakpoints import Breakpoint, Breakpoints
from loopscope.model.errors import LoopscopeError
from loopscope.model.shape import GraphShape
from loopscope.stores.database import Database
from loopscope.stores.own.runs import graphs_with_breakpoints, save_breakpoints


class Guards:
    """Owns the breakpoints of each graph, by its key. All runs of a graph share them."""

    def __init__(self, database: Database, *, stored: bool) -> None:
        """Without `stored`, it begins with none."""
        self._database = database
        self._prefix = f"graph {Path.cwd()} "  # two projects' agents often have the same nodes
        self._lock = threading.RLock()
        self._all: dict[str, Breakpoints] = {}
        for key, points in graphs_with_breakpoints(database, self._prefix).items() if stored else ():
            self.of(key).restore(points)

    def of(self, key: str) -> Breakpoints:
        return self._all.setdefault(key, Breakpoints())

    def guarded(self) -> tuple[str, ...]:
        return tuple(key for key, points in list(self._all.items()) if any(one.enabled for one in points))

    def set(self, key: str, point: Breakpoint, *, remove: bool) -> None:
        with self._lock:
            points, before = self.of(key), self.of(key).to_data()
            (points.remove if remove else points.set)(point)
            try:
                self._save(key)
            except LoopscopeError:
                points.restore(before)
                raise

    def switch_off(self) -> None:
        """They stay in their lists. All are off before the database is asked, which may fail."""
        with self._lock:
            keys = self.guarded()
            for key in keys:
                for point in self.of(key):
                    self.of(key).set(replace(point, enabled=False))
            for key in keys:
                self._save(key)

    def _save(self, key: str) -> None:
        save_breakpoints(self._database, self._prefix + key, self.of(key).to_data())


class RunBreakpoints(Breakpoints):
    """Those that hold one call: its graph's, and those of each graph that it calls, at that graph's place."""

    def __init__(self, key: str, guards: Guards | None) -> None:
        self.inner: set[tuple[tuple[str, ...], str]] = set()  # the path and key of each subgraph
        self._key = key
        self._guards = guards

    def own(self) -> tuple[Breakpoint, ...]:
        return tuple(self._guards.of(self._key)) if self._guards else ()

    def __iter__(self) -> Iterator[Breakpoint]:
        yield from self.own()
        for path, key in list(self.inner):
            for point in self._guards.of(key) if self._guards else ():
                yield replace(point, path=(*path, *point.path))


def check_can_hold(point: Breakpoint, shape: GraphShape) -> None:
    """A program's call waits only between steps."""
    graphs = (inner for path, inner in shape.walk() if path == point.path)
    if point.kind in ("before", "after") and any(
        node.error_handler == point.target for inner in graphs for node in inner.parts.values()
    ):
        raise LoopscopeError(
            f"{point.target} is an error handler, which runs within a step, and your program can be held "
            "only between steps. Break before the node that it handles."
        )
