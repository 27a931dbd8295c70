"""One process of a program, while it is attached: its graphs, and its calls that are under way."""

import itertools
import platform
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from langgraph.pregel import Pregel
from langgraph.version import __version__

from loopscope.compat import loops
from loopscope.records.attaching import GraphSeen, Hold, Joined
from loopscope.records.commands import Abandon, Decide
from loopscope.records.errors import summary_of
from loopscope.runtime.attaching.calls import Call
from loopscope.runtime.attaching.graphs import global_graphs, key_of, reference_to
from loopscope.runtime.attaching.link import Link
from loopscope.runtime.attaching.observer import GraphObserver
from loopscope.runtime.recording.scopes import current_scope
from loopscope.runtime.saver import HostSaver
from loopscope.runtime.shapes.reading import read_shapes

_MOST_LISTED = 100  # graphs that were compiled, and not yet called
_WITHOUT_ITS_CALL = (
    "A graph is not recorded, because it runs as a subgraph of a call that has ended or is not recorded. "
    "Start its task or process in a new contextvars.Context() to make it a run of its own."
)


class Attachment:
    """Owns the link, and gives each signal to the call that it is for."""

    def __init__(self, address: str, token: str, say: Callable[[str], None]) -> None:
        self._say, self._say_once = say, cache(say)
        self._calls: dict[int, Call] = {}
        self._numbers = itertools.count(1)
        self._keys: set[str] = set()
        self._called: WeakKeyDictionary[Pregel, GraphSeen] = WeakKeyDictionary()
        self._lock = threading.RLock()
        joined = Joined(sys.executable, platform.python_version(), __version__, str(Path.cwd()))
        self.link = Link(address, token, joined, self._hear, say)

    def compiled(self, graph: Pregel) -> None:
        """So that the page can show it, and take breakpoints, before its first call."""
        with suppress(Exception):  # it is read again when it is called, and a failure is reported then
            if self.link.is_open and len(self._keys) < _MOST_LISTED and key_of(graph) not in self._keys:
                self._announce(graph, "")

    def list_global_graphs(self) -> None:
        for _, _, graph in global_graphs():
            self.compiled(graph)

    def observed_loop(self, kind: Any, input: Any, options: dict[str, Any]) -> Any:
        """None if the call is not to be recorded. Making a loop has no effect until it is entered."""
        if not self.link.policy.recording or isinstance(options["checkpointer"], HostSaver):
            return None
        try:
            outer = self._call_around(options) if loops.is_nested(options) else None
            if loops.is_nested(options) and outer is None:
                self._say_once(_WITHOUT_ITS_CALL)
                return None
            view = loops.LoopView(loop := loops.OBSERVED[kind](input, **options))
            loop.observer = GraphObserver(outer or self._new_call(view.graph), view, is_root=outer is None)
        except Exception as error:
            self._say(f"A call of a graph is not recorded: {summary_of(error)}")
            return None
        return loop

    def _call_around(self, options: dict[str, Any]) -> Call | None:
        """Two calls may have gone on from the same checkpoint."""
        checkpoint_id, scope = loops.root_checkpoint(options), current_scope()
        found = [call for call in list(self._calls.values()) if checkpoint_id in call.root_steps]
        return max(found, key=lambda call: bool(scope and scope.recorder is call.recorder), default=None)

    def _new_call(self, graph: Pregel) -> Call:
        with self._lock:  # so that the host hears of a graph before any call of it
            if graph not in self._called:
                self._called[graph] = self._announce(graph, reference_to(graph))
        number = next(self._numbers)
        call = self._calls[number] = Call(number, self._called[graph], self.link, self._calls.pop)
        return call

    def _announce(self, graph: Pregel, reference: str) -> GraphSeen:
        seen = GraphSeen(next(self._numbers), key_of(graph), read_shapes(graph)[1], reference)
        self._keys.add(seen.key)
        self.link.send(0, seen)
        return seen

    def _hear(self, message: Hold | Decide | Abandon | None) -> None:
        if message is None:
            for call in list(self._calls.values()):
                call.let_go()
        elif addressed := self._calls.get(message.stream):
            match message:
                case Hold(on=on):
                    addressed.is_held = on
                case Decide(latch=latch):
                    addressed.open(latch)
                case Abandon():
                    addressed.let_go()
