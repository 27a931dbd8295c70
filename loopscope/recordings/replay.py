"""What a replay needs around it: its target, stand-ins for keys, a run, and a report."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from loopscope.analysis.traces.differences import Difference
from loopscope.analysis.traces.excerpts import headline, sides
from loopscope.debugger.api import new_run_info
from loopscope.debugger.run import Run
from loopscope.designs.designs import references, to_design
from loopscope.drivers.driver import LoadedGraph
from loopscope.files.environment import LOCAL_ENV, read_env_file
from loopscope.model.errors import LoopscopeError
from loopscope.privacy.marks import STAND_IN
from loopscope.recordings.player import Player
from loopscope.recordings.recording import Recording
from loopscope.recordings.writer import has_hidden_text
from loopscope.stores.locations import open_database
from loopscope.stores.own.runs import RunInfo
from loopscope.targets.loader import Loader
from loopscope.targets.project import Project
from loopscope.targets.recipes import identify
from loopscope.targets.target import Target
from loopscope.values.exact import read

NO_KEY = "no-key-in-a-replay-0"
HAS_STAND_INS = f"Its secrets are not stored, so the replay's nodes get the text {STAND_IN} in their place."
NO_TARGET = "The recorded graph was built inside a program, so the recording cannot name it."


def settings_of(recording: Recording) -> tuple[dict[str, Any], Any]:
    """The config and the context."""
    return read(recording.config, with_classes=True), read(recording.context, with_classes=True)


def run_info(recording: Recording, **details: Any) -> RunInfo:
    return new_run_info(None, *settings_of(recording), name=recording.name, **details)


def load_target(recording: Recording, loader: Loader) -> Target:
    if recording.design is not None:
        return loader.design(to_design(recording.design, "The recording's design"))
    if recording.target is None:
        raise LoopscopeError(f"{NO_TARGET} Pass --target file.py:graph.")
    return loader.target(recording.target, *settings_of(recording))


@contextmanager
def variables_set(variables: dict[str, str]) -> Iterator[None]:
    """In this process, and so in a worker that it starts."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if os.environ.get(name) == variables[name]:
                os.environ.pop(name) if value is None else os.environ.update({name: value})


def project_folder(recording: Recording) -> Path:
    needs_it = recording.target or (recording.design and references(to_design(recording.design)))
    if needs_it and not recording.folder.is_dir():
        raise LoopscopeError(
            f"The recording's project folder {recording.folder} does not exist. "
            'If the file was moved, correct its "folder", which is relative to it.'
        )
    return recording.folder if needs_it else Path.cwd()


def stand_in_keys(recording: Recording, target: str | None) -> dict[str, str]:
    """A client may refuse to be built without a key. Only those that the recorded run had are supplied."""
    found, _ = identify(target) if target else ("", "")
    own = found.variables() if isinstance(found, Project) else read_env_file(LOCAL_ENV)
    wanted = (name for name in recording.keys if name.isidentifier() and not own.get(name))
    return {name: NO_KEY for name in wanted if not os.environ.get(name)}


@contextmanager
def playing(recording: Recording, graph: LoadedGraph, *, live_tools: bool) -> Iterator[Player]:
    """On a run that is kept in memory."""
    run = Run(graph, open_database(None), run_info(recording))
    try:
        yield Player(recording, run, live_tools=live_tools)
    finally:
        run.release()


def report(recording: Recording, difference: Difference) -> list[str]:
    expected, got = sides(difference)
    lines = [f"{headline(difference)}.", f"  expected: {expected}", f"  got:      {got}"]
    lines += causes_in_the_file(recording)
    if recording.withheld:
        lines.append(f"The recorded run also had {', '.join(recording.withheld)}, which could not be stored.")
    return lines


def causes_in_the_file(recording: Recording) -> Iterator[str]:
    """Why a replay may differ although the code has not changed."""
    if recording.was_edited:
        yield "The recording was edited after Loopscope wrote it, which may be the cause."
    if has_hidden_text(recording):
        yield "The recording has a mark in place of what looked like a key, which may be the cause."
