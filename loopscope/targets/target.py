"""A graph that is loaded for the page or the command line."""

import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from loopscope.designs.designs import Design, changed_options, references
from loopscope.drivers.driver import LoadedGraph
from loopscope.files.sources import short_path, stamp
from loopscope.model.commands import CloseGraph, ReadSchemas
from loopscope.model.errors import LoopscopeError, WorkerGone
from loopscope.model.fields import Schemas

_CLOSE_SECONDS = 10.0
_QUICK_LOOK_SECONDS = 0.005
_LOOKS_APART = 20  # times as long as one takes


@dataclass(eq=False)
class Target:
    """Owns a loaded graph for the tabs and runs that share it, and knows how to name it again."""

    graph: LoadedGraph
    label: str
    reference: str = ""  # names it again from any folder; empty for a design
    design: Design | None = None
    store: str = ""  # the name of the store that it was supplied with, which a reload keeps
    env_stamps: dict[str, int] = field(default_factory=dict)  # code reads its keys when it is imported
    notes: tuple[str, ...] = ()  # where it was loaded otherwise than the user may expect
    lost: tuple[str, ...] = ()  # what of its store could not be brought over from the last worker
    thread_id: str | None = None  # the one that its factory was told, until a run takes it
    python: str = ""  # for the copy of a program's run: the program's interpreter
    folder: Path | None = None  # what it was named from, if that is not the working folder
    stand_ins: tuple[str, ...] = ()  # the missing keys that its worker has stand-ins for
    is_as_recorded: bool = False  # its worker has the zone, or the readings at import, of a recorded run
    _users: set[str] = field(default_factory=set)
    _closed: bool = False
    _last_look: list[str] = field(default_factory=list)
    _next_look: float = 0.0

    def __post_init__(self) -> None:
        self.schemas: Schemas = self.graph.driver.ask(ReadSchemas(self.graph.number))

    @property
    def origin(self) -> dict[str, Any]:
        """What a run stores, so that it can be opened again."""
        if self.design:
            return {"design": {"format": self.design.format, **changed_options(self.design)}}
        place = {"python": self.python, "folder": str(self.folder or "")}
        return {"target": self.reference, **{name: part for name, part in place.items() if part}}

    @property
    def is_current(self) -> bool:
        """Whether a new run can use it: its source is as it was, and it was not built for another run."""
        is_spent = self.graph.from_factory and (self._closed or self.thread_id is None)
        return self.graph.driver.is_alive and not (
            is_spent or self.stand_ins or self.is_as_recorded or self.changed_files()
        )

    @property
    def has_own_code(self) -> bool:
        """The user's, which may keep anything in its worker's memory."""
        return self.design is None or bool(references(self.design))

    def changed_files(self) -> list[str]:
        env_files = [file for file, read_at in self.env_stamps.items() if stamp(file) != read_at]
        return list(map(short_path, dict.fromkeys([*self.graph.driver.changed_files(), *env_files])))

    def changed_lately(self) -> list[str]:
        """For each reply to the page. A graph may have read thousands of files, which take long to check."""
        began = time.monotonic()
        if began >= self._next_look:
            self._last_look = self.changed_files()
            took = time.monotonic() - began
            self._next_look = began + took * _LOOKS_APART if took > _QUICK_LOOK_SECONDS else 0.0
        return self._last_look

    def acquire(self, user: str) -> None:
        self._users.add(user)

    def release(self, user: str) -> None:
        """What its factory opened is closed with the last of its users."""
        self._users.discard(user)
        if not self._users:
            self.close()

    def close(self) -> None:
        if self.graph.from_factory and not self._closed:
            self._closed = True
            try:
                self.graph.driver.ask(CloseGraph(self.graph.number), seconds=_CLOSE_SECONDS)
            except WorkerGone:  # one that is ended closes these itself
                pass
            except LoopscopeError as error:  # no command is waiting for this, and the next must not fail
                print(f"loopscope: {error}", file=sys.stderr)

    def take_thread_id(self) -> str | None:
        taken, self.thread_id = self.thread_id, None
        return taken
