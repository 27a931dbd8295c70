"""The one interface to a runtime, and a graph that is loaded in one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from loopscope.drivers.interpreters import Interpreter
from loopscope.model.commands import Command, Loading, Memory, Signal, TakeMemory
from loopscope.model.listener import Listener
from loopscope.model.shape import GraphShape, linked


class Driver(ABC):
    """Owns the way to one runtime. Any thread may call it."""

    interpreter: Interpreter
    is_a_worker: bool  # a process of its own, so it can be ended, and its errors and values are not live

    @abstractmethod
    def ask(self, command: Command, listener: Listener | None = None, seconds: float | None = None) -> Any:
        """Wait for a command's result. The listener of an OpenStream is called until that stream ends.

        Raises WorkerGone if the runtime has ended, or has not answered within the seconds that are given.
        """

    @abstractmethod
    def signal(self, signal: Signal) -> None: ...

    @property
    def is_alive(self) -> bool:
        return True

    def changed_files(self) -> list[str]:
        """The user's files that are no longer as the runtime read them."""
        return []

    def memory(self, name: str) -> Memory:
        """What the runtime holds for a store or a thread, to be given to the next one."""
        taken: dict[str, Memory] = self.ask(TakeMemory([name]))
        return taken.get(name, Memory())

    def end(self) -> None:  # noqa: B027 - only a worker can be ended
        """Stop the runtime, and with it whatever it is running."""

    def load(self, command: Loading) -> "LoadedGraph":
        loaded = self.ask(command)
        return LoadedGraph(
            self, loaded.graph, linked(loaded.shapes), loaded.from_factory, tuple(loaded.notes)
        )


@dataclass(frozen=True, eq=False)
class LoadedGraph:
    """Stands for a live graph in a runtime, and holds all that the host knows of it."""

    driver: Driver
    number: int
    shape: GraphShape
    from_factory: bool
    notes: tuple[str, ...]  # where it was loaded otherwise than the user may expect
