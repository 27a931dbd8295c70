"""Following a text through a run, whose every request has that text."""

import gc
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.agent import asking_for, graph
from benchmarks.figures import Figure, alternating_medians
from loopscope import Debugger
from loopscope.history.history import History
from loopscope.queries.follow import Follower
from loopscope.queries.runs import runs_at

_SHORT, _LONG = 100, 1000  # steps


def following(folder: Path) -> Iterator[Figure]:
    for steps in (_SHORT, _LONG):
        with Debugger(graph, str(folder / f"{steps}.sqlite")) as debugger:
            debugger.start(asking_for(steps))
            while debugger.run().reason == "step_cap":
                pass
    with runs_at(str(folder / f"{_LONG}.sqlite")) as long, runs_at(str(folder / f"{_SHORT}.sqlite")) as short:
        histories = long.history("last"), short.history("last")
        for what, timer in (("The first text", _first), ("A further text", _further)):
            measured, baseline = alternating_medians(timer(histories[0]), timer(histories[1]), 7)
            title = f"{what} followed through {_LONG:,} steps, against {_SHORT}"
            yield Figure(title, measured, baseline, "ms", 1.3 * _LONG / _SHORT)


def _processor_time(work: Callable[[], object]) -> float:
    """In milliseconds. A short piece of work may get a shared core to itself, and a long one never does."""
    gc.collect()
    gc.freeze()  # as Loopscope's own processes do with what they have imported
    start = time.process_time()
    work()
    taken = time.process_time() - start
    gc.unfreeze()
    return taken * 1000


def _first(history: History) -> Callable[[], float]:
    text = _of_the_first_result(history)
    return partial(_processor_time, lambda: Follower(history).follow(text))


def _further(history: History) -> Callable[[], float]:
    return partial(_processor_time, partial(Follower(history).follow, _of_the_first_result(history)))


def _of_the_first_result(history: History) -> str:
    return history.snapshot(history.head()).messages[2].text[:60].rsplit(" ", 1)[0]
