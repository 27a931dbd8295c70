"""Readings: what code gets from the clock, from `uuid4` and `random`, from a token counter, and
from the requests of an import.

They are too small and too many to be spans. Each is listed under a key such as `now in billing.refund`: what
was read, and by which function. Parallel work within a task adds its lane, as in `now in billing.refund/#1`.
"""

import re
from dataclasses import dataclass, field
from typing import Any, ClassVar

Taken = dict[str, list[Any]]  # the values of each key, in order
UUID, TOKENS, REQUEST = "uuid", "tokens", "request"  # these begin the names of kinds
IN_SECONDS = ("time", "now")  # the wall clock, as `time.time()` has it
WALL_CLOCKS = (*IN_SECONDS, "time_ns")
STOPWATCHES = ("monotonic", "monotonic_ns", "perf_counter", "perf_counter_ns")
HASH_SEED = "PYTHONHASHSEED"  # the variable that decides the order of a set of texts
_LANE = re.compile(r"/#[\d.]+")


def kind_of(key: str) -> str:
    return key.partition(" in ")[0]


def without_lanes(place_or_key: str) -> str:
    """A graph that a program ran with `ainvoke` may be replayed with `stream`, and then has other lanes."""
    return _LANE.sub("", place_or_key)


def ids_in(taken: Taken) -> list[str]:
    return [id for key, ids in taken.items() if key.startswith(UUID) for id in ids]


def times_in(taken: Taken) -> list[float]:
    return [at for key, times in taken.items() if kind_of(key) in IN_SECONDS for at in times]


@dataclass
class Readings:
    """Of one attempt at a task. With no task, of the root graph's reducers and schemas during one step."""

    task: str
    node: str
    place: list[str]
    taken: Taken
    unrecorded: list[str]  # what it used that no replay can serve, such as "a subprocess (git)"
    checkpoint_id: str = ""


@dataclass(frozen=True)
class Surroundings:
    """What a run's code depends on in the process that runs it."""

    zone: str = ""  # as the variable TZ names it
    hash_seed: int | None = None  # None if Python chose one at random
    loaded: float = 0.0  # when Loopscope began to watch the process
    saw_imports: bool = False  # it watched from before any of the user's code was imported
    at_import: Taken = field(default_factory=dict)
    unrecorded: list[str] = field(default_factory=list)  # at import
    checkpoint_id: ClassVar = ""  # it holds for the whole run
