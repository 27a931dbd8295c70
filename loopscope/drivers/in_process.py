"""A runtime in this process. Records pass as they are, with their live objects."""

from typing import Any

from langgraph.pregel import Pregel

from loopscope.drivers.driver import Driver, LoadedGraph
from loopscope.drivers.interpreters import own_interpreter
from loopscope.model.commands import Command, Signal, UseGraph
from loopscope.model.listener import Listener
from loopscope.runtime.loader.graphs import LiveGraph
from loopscope.runtime.service import Runtime


class InProcessDriver(Driver):
    is_a_worker = False

    def __init__(self) -> None:
        self.interpreter = own_interpreter()
        self._runtime = Runtime(lambda event: None)

    def ask(self, command: Command, listener: Listener | None = None, seconds: float | None = None) -> Any:
        return self._runtime.carry_out(command, listener)  # type: ignore[arg-type]

    def signal(self, signal: Signal) -> None:
        self._runtime.signal(signal)

    def live(self, graph: LoadedGraph) -> LiveGraph:
        return self._runtime.graphs[graph.number]


def use_graph(compiled: Pregel) -> LoadedGraph:
    return InProcessDriver().load(UseGraph(compiled))
