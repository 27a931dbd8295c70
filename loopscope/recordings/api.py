"""The public `replay`."""

import os
from contextlib import chdir
from pathlib import Path

from langgraph.pregel import Pregel

from loopscope.designs.compiler import build
from loopscope.designs.designs import to_design
from loopscope.drivers.in_process import use_graph
from loopscope.files.paths import typed_path
from loopscope.model.errors import LoopscopeError
from loopscope.recordings import reader
from loopscope.recordings.recording import Recording
from loopscope.recordings.replay import (
    NO_TARGET,
    playing,
    project_folder,
    report,
    settings_of,
    stand_in_keys,
    variables_set,
)
from loopscope.runtime.replay.network import refusing_on_this_thread
from loopscope.targets.loader import load_with


def replay(path: str | os.PathLike[str], graph: Pregel | None = None, tools: str = "recorded") -> None:
    """Run today's code on a recording. Raises AssertionError with the first difference.

    Model replies come from the recording, and so do tool results unless `tools` is "live". Plain nodes run.
    """
    __tracebackhide__ = True  # for pytest
    if tools not in ("recorded", "live"):
        raise LoopscopeError(f'tools must be "recorded" or "live", not {tools!r}.')
    if graph is not None and not isinstance(graph, Pregel):
        raise LoopscopeError(f"replay needs a compiled graph, not a {type(graph).__name__}. Call .compile().")
    recording = reader.load(typed_path(os.fspath(path)))
    with (
        chdir(project_folder(recording) if graph is None else Path.cwd()),
        variables_set(stand_in_keys(recording, recording.target if graph is None else None)),
        playing(recording, use_graph(graph or _target_of(recording)), live_tools=tools == "live") as player,
    ):
        difference = player.first_difference()
    if difference:
        raise AssertionError(
            "\n".join([f"{os.fspath(path)} replays differently.", *report(recording, difference)])
        )


def _target_of(recording: Recording) -> Pregel:
    with refusing_on_this_thread():
        if recording.design is not None:
            return build(to_design(recording.design, "The recording's design"))
        if recording.target is None:
            raise LoopscopeError(f"{NO_TARGET} Pass the compiled graph as `graph`.")
        return load_with(recording.target, *settings_of(recording))
