"""One process of a program, while it is attached: its graphs, and its calls that are under way."""

import itertools
import threading
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from langgraph.pregel import Pregel

from loopscope.compat import loops
from loopscope.compat.patches import cause_of
from loopscope.model.commands import Abandon, Decide, FindStacks
from loopscope.model.program_messages import GraphSeen, Hold, Meeting, StacksFound
from loopscope.runtime.attach.graphs import KnownGraph, global_graphs, key_of, reference_to
from loopscope.runtime.attach.invocation import Invocation
from loopscope.runtime.attach.link import Link
from loopscope.runtime.attach.notes import Notes
from loopscope.runtime.attach.observer import GraphObserver
from loopscope.runtime.instruments.scopes import current_scope
from loopscope.runtime.instruments.stacks import stacks_of
from loopscope.runtime.saver import HostSaver
from loopscope.runtime.shapes.reader import read_shapes

_MOST_LISTED = 100  # graphs that were compiled, and not yet called
_WITHOUT_ITS_CALL = (
    "A graph is not recorded, because it runs as a subgraph of a call that has ended or is not recorded. "
    "Start its task or process in a new contextvars.Context() to make it a run of its own."
)


class Attachment:
    """Owns the link, and gives each signal to the call that it is for."""

    def __init__(self, meeting: Meeting, notes: Notes) -> None:
        self._notes = notes
        self._calls: dict[int, Invocation] = {}
        self._numbers = itertools.count(1)
        self._keys: set[str] = set()
        self._called: WeakKeyDictionary[Pregel, KnownGraph] = WeakKeyDictionary()
        self._lock = threading.RLock()
        self.link = Link(meeting, self._hear, notes)

    def compiled(self, graph: Pregel) -> None:
        """So that the page can show it, and take breakpoints, before its first call."""
        if self.link.is_open and len(self._keys) < _MOST_LISTED and key_of(graph) not in self._keys:
            self._announce(graph, is_called=False)

    def list_global_graphs(self) -> None:
        for _, _, graph in global_graphs():
            self.compiled(graph)

    def observe(self, loop: Any) -> None:
        """A loop that has just been made, unless its call is not to be recorded."""
        if not self.link.policy.recording:
            return
        view = loops.LoopView(loop)
        if isinstance(view.saver, HostSaver):
            return
        outer = self._call_around(view) if view.is_nested else None
        if view.is_nested and outer is None:
            self._notes.explain(_WITHOUT_ITS_CALL)
            return
        call = outer or self._new_call(view.graph)
        view.observe(GraphObserver(call, view, is_root=outer is None))
        self._calls[call.number] = call

    def _call_around(self, view: loops.LoopView) -> Invocation | None:
        """Two calls may have gone on from the same checkpoint."""
        checkpoint_id, scope = view.root_checkpoint, current_scope()
        found = [call for call in list(self._calls.values()) if checkpoint_id in call.root_steps]
        return max(found, key=lambda call: bool(scope and scope.recorder is call.recorder), default=None)

    def _new_call(self, graph: Pregel) -> Invocation:
        with self._lock:  # so that the host hears of a graph before any call of it
            if graph not in self._called:
                self._called[graph] = self._announce(graph, is_called=True)
        return Invocation(next(self._numbers), self._called[graph], self.link, self._notes, self._calls.pop)

    def _announce(self, graph: Pregel, *, is_called: bool) -> KnownGraph:
        known = KnownGraph(next(self._numbers), key_of(graph))
        self._keys.add(known.key)
        self.link.send_result(0, partial(self._read, graph, known, is_called=is_called))
        return known

    def _read(self, graph: Pregel, known: KnownGraph, *, is_called: bool) -> GraphSeen | None:
        """This reads the source of its nodes. The host lets go of the calls of a graph that it lacks."""
        try:
            known.shapes = read_shapes(graph)[1]
            return GraphSeen(known.number, known.key, known.shapes, reference_to(graph) if is_called else "")
        except Exception as error:
            if is_called:  # any other is read again if it is ever called
                self._notes.explain(f"A graph cannot be read, so it is not recorded. {cause_of(error)}")
            return None

    def _hear(self, message: Hold | Decide | Abandon | FindStacks | None) -> None:
        if message is None:
            for call in list(self._calls.values()):
                call.let_go()
        elif isinstance(message, FindStacks):
            self.link.send(0, StacksFound(stacks_of(message.task, message.tool)))
            self.link.flush(0)
        elif addressed := self._calls.get(message.stream):
            match message:
                case Hold(on=on):
                    addressed.is_held = on
                case Decide(latch=latch):
                    addressed.open(latch)
                case Abandon():
                    addressed.let_go()
