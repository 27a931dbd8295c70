"""The public `replay`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from langgraph.pregel import Pregel

from loopscope.drivers.in_process import use_graph
from loopscope.drivers.workers import Workers
from loopscope.files.loans import value_before_loans, variables_lent
from loopscope.files.paths import typed_path
from loopscope.files.zones import zone_of_the_machine
from loopscope.model.errors import LoopscopeError
from loopscope.recordings import reader
from loopscope.recordings.player import Player
from loopscope.recordings.recording import Recording
from loopscope.recordings.replay import NO_TARGET, in_a_worker, key_stand_ins, playing, report


def replay(path: str | os.PathLike[str], graph: Pregel | None = None, tools: str = "recorded") -> None:
    """Run today's code on a recording. Raises AssertionError with the first difference.

    All that came from outside the graph is served from the recording, tool results too unless `tools` is
    "live". Plain nodes run: in a worker process, or in this one if `graph` is given.
    """
    __tracebackhide__ = True  # for pytest
    if tools not in ("recorded", "live"):
        raise LoopscopeError(f'tools must be "recorded" or "live", not {tools!r}.')
    if graph is not None and not isinstance(graph, Pregel):
        raise LoopscopeError(f"replay needs a compiled graph, not a {type(graph).__name__}. Call .compile().")
    recording = reader.load(typed_path(os.fspath(path)))
    with _player(recording, graph, live_tools=tools == "live") as player:
        difference = player.first_difference()
    if difference:
        lines = report(recording, difference, player.surroundings)
        raise AssertionError("\n".join([f"{os.fspath(path)} replays differently.", *lines]))


@contextmanager
def _player(recording: Recording, graph: Pregel | None, *, live_tools: bool) -> Iterator[Player]:
    if graph is not None:
        with (
            variables_lent(_variables(recording)),
            playing(recording, use_graph(graph), live_tools=live_tools) as player,
        ):
            yield player
    elif recording.target or recording.design:
        with Workers() as workers, in_a_worker(recording, workers, None, live_tools=live_tools) as player:
            yield player
    else:
        raise LoopscopeError(f"{NO_TARGET} Pass the compiled graph as `graph`.")


def _variables(recording: Recording) -> dict[str, str | None]:
    """The recorded time zone, and a stand-in for each of the recorded keys that this process lacks."""
    keys = {name: one for name, one in key_stand_ins(recording).items() if not value_before_loans(name)}
    own, zone = value_before_loans("TZ"), recording.surroundings and recording.surroundings.zone
    return {**keys, "TZ": zone if zone and zone != (own or zone_of_the_machine()) else own}
