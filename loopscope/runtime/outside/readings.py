"""Finds the notebook that a reading belongs in: its task's, the root graph's, or that of the imports."""

import os
import time
from collections.abc import Callable
from contextvars import ContextVar
from types import FrameType
from typing import Any, Protocol

from loopscope.files.zones import zone_of_the_machine, zone_of_the_process
from loopscope.model.outcomes import ServedReadings
from loopscope.model.readings import HASH_SEED, STOPWATCHES, TOKENS, Surroundings
from loopscope.runtime.instruments.scopes import current_scope, scope_in_its_lane
from loopscope.runtime.outside.callers import Origin, Role, origin_of, past_helpers, role_of, site_of
from loopscope.runtime.outside.notebook import Notebook

_MOST_AT_IMPORT = 1000


class Loop(Protocol):
    notebook: Notebook | None  # None once it has ended


root_loop: ContextVar[Loop | None] = ContextVar("loopscope_root_loop", default=None)


class Process:
    """Owns what is known of this process as a whole."""

    def __init__(self) -> None:
        self.imports = Notebook(most=_MOST_AT_IMPORT)
        self.notes_imports = self.saw_imports = False  # not where a Debugger is used among other work
        self.has_imports_to_serve = False
        self.has_another_seed = False  # its imports seed `random` otherwise than the recorded run's did
        self.room_for_replies = 0  # to the requests of imports. Each run stores them, so a program has none
        self.has_run_a_graph = False  # from then on, a script's own readings are none of its imports'
        self._loaded = time.time()
        seed = os.environ.get(HASH_SEED, "")
        self._hash_seed = int(seed) if seed.isdecimal() else None
        zone_of_the_machine()  # now, since that reads a file, which an event loop must not

    def import_as_in(self, recorded: Surroundings) -> None:
        """A worker that has imported keeps what it was given then."""
        if not self.imports.count:
            self.has_imports_to_serve = recorded.saw_imports
            self._loaded, served = recorded.loaded, ServedReadings(recorded.at_import, recorded.loaded)
            self.imports = Notebook(lambda key: served, most=_MOST_AT_IMPORT)

    def note_a_seed(self, seed: str, caller: FrameType) -> None:
        key = f"seed in {site_of(caller)}"
        self.has_another_seed = self.imports.recorded(key) not in (None, seed)
        self.imports.note(key, seed)

    def surroundings(self) -> Surroundings:
        taken = {key: list(values) for key, values in list(self.imports.taken.items())}
        unrecorded = [what for what, _ in list(self.imports.unrecorded)]
        return Surroundings(
            zone_of_the_process(), self._hash_seed, self._loaded, self.saw_imports, taken, unrecorded
        )


PROCESS = Process()


def reading(kind: str, caller: FrameType, real: Callable[[], Any], *, is_live: bool = False) -> Any:
    """What the caller is to get. It is JSON data, and never None."""
    role = role_of(caller)
    if role is Role.HELPER:
        role = role_of(caller := past_helpers(caller))
    # A library keeps a stopwatch's readings between runs, as in a cache or a rate limit.
    if role is Role.MACHINERY or (role is Role.LIBRARY and kind in STOPWATCHES):
        return real()
    notebook, lane = notebook_of(caller)
    if notebook is None or (notebook is PROCESS.imports and kind.startswith(TOKENS)):
        return real()
    scope = current_scope()
    is_live |= bool(scope and scope.recorder.outcomes and scope.recorder.outcomes.is_live(scope))
    return notebook.read(f"{kind} in {site_of(caller)}{lane}", real, is_live=is_live)


def notebook_of(caller: FrameType) -> tuple[Notebook | None, str]:
    """With the part of the place that lies within its task. There is none for what a replay never runs."""
    origin = origin_of(caller)
    if origin is Origin.IMPORT or (origin is Origin.SCRIPT and not PROCESS.has_run_a_graph):
        return PROCESS.imports if PROCESS.notes_imports else None, ""
    if origin is Origin.ASIDE or is_inside_a_call():
        return None, ""
    if origin is not Origin.SCRIPT and (scope := scope_in_its_lane()):
        return scope.notebook, "".join(f"/{label}" for label in scope.place[scope.task_depth :])
    loop = root_loop.get()
    return loop.notebook if loop and origin is Origin.GRAPH else None, ""


def is_inside_a_call() -> bool:
    """Of a retriever, a store or the like, which is served as a whole."""
    scope = current_scope()
    return bool(scope and scope.is_in_a_call)


def note_unrecorded(what: str, caller: FrameType, *, also_at_import: bool = False) -> bool:
    """Whether it is a task's doing. Within a tool it will not count, unless that turns out to run a graph."""
    notebook, scope = notebook_of(caller)[0], current_scope()
    is_an_imports = notebook is PROCESS.imports
    if notebook and (also_at_import or not is_an_imports):
        notebook.note_unrecorded(what, scope and scope.innermost_tool())
    return notebook is not None and not is_an_imports
