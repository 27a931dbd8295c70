"""What a replay needs around it: its target, stand-ins for keys, a run, and a report."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from loopscope.analysis.traces.differences import Difference
from loopscope.analysis.traces.excerpts import headline, sides
from loopscope.analysis.traces.trace import readings_in
from loopscope.debugger.api import named_thread, new_run_info
from loopscope.debugger.run import Run
from loopscope.designs.designs import references, to_design
from loopscope.drivers.driver import LoadedGraph
from loopscope.drivers.workers import Workers
from loopscope.model.commands import ImportAsRecorded
from loopscope.model.errors import LoopscopeError
from loopscope.model.readings import HASH_SEED, STOPWATCHES, Surroundings, kind_of
from loopscope.privacy.marks import STAND_IN
from loopscope.recordings.player import Player
from loopscope.recordings.recording import Recording
from loopscope.recordings.writer import has_hidden_text
from loopscope.stores.locations import open_database
from loopscope.stores.own.runs import RunInfo
from loopscope.targets.loader import Loader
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


def loader_for(recording: Recording, loader: Loader, *, offline: bool) -> Loader:
    """Its workers are like the recorded run's process. A client may refuse to be built without a key."""
    surroundings = recording.surroundings or Surroundings(loaded=recording.span[0])
    return replace(
        loader, stand_ins=key_stand_ins(recording), replaying=ImportAsRecorded(surroundings, offline)
    )


def key_stand_ins(recording: Recording) -> dict[str, str]:
    return {name: NO_KEY for name in recording.keys if name.isidentifier()}


def load_target(recording: Recording, loader: Loader) -> Target:
    """Its workers run in the recording's project folder."""
    loader = replace(loader, working_folder=project_folder(recording))
    if recording.design is not None:
        return loader.design(to_design(recording.design, "The recording's design"))
    if recording.target is None:
        raise LoopscopeError(f"{NO_TARGET} Pass --target file.py:graph.")
    config, context = settings_of(recording)
    return loader.target(recording.target, config, context, named_thread(config))


@contextmanager
def in_a_worker(
    recording: Recording, workers: Workers, target: str | None, *, live_tools: bool
) -> Iterator[Player]:
    """`target` is to be run in place of the recording's own."""
    loader, settings = loader_for(recording, Loader(workers), offline=True), settings_of(recording)
    loaded = (
        loader.target(target, *settings, named_thread(settings[0]))
        if target
        else load_target(recording, loader)
    )
    try:
        with playing(recording, loaded.graph, live_tools=live_tools) as player:
            player.missing_keys = loaded.stand_ins
            try:
                yield player
            except KeyboardInterrupt:  # a node may be stuck
                loaded.graph.driver.end()
                raise
    finally:
        loaded.close()
        if _leaves_readings_behind(recording):
            loaded.graph.driver.end()


def _leaves_readings_behind(recording: Recording) -> bool:
    """Code may keep these, as for a rate limit. The next recording's clock would then run backwards."""
    kinds = {kind_of(key) for one in readings_in(recording.steps) for key in one.taken}
    at_import = recording.surroundings and recording.surroundings.at_import
    return bool(at_import) or not kinds.isdisjoint(("time", "time_ns", *STOPWATCHES))


def project_folder(recording: Recording) -> Path:
    needs_it = recording.target or (recording.design and references(to_design(recording.design)))
    if needs_it and not recording.folder.is_dir():
        raise LoopscopeError(
            f"The recording's project folder {recording.folder} does not exist. "
            'If the file was moved, correct its "folder", which is relative to it.'
        )
    return recording.folder if needs_it else Path.cwd()


@contextmanager
def playing(recording: Recording, graph: LoadedGraph, *, live_tools: bool) -> Iterator[Player]:
    """On a run that is kept in memory."""
    run = Run(graph, open_database(None), run_info(recording))
    try:
        yield Player(recording, run, live_tools=live_tools)
    finally:
        run.release()


def report(recording: Recording, difference: Difference, now: Surroundings | None = None) -> list[str]:
    """`now` is of the process that replayed it."""
    expected, got = sides(difference)
    lines = [f"{headline(difference)}.", f"  expected: {expected}", f"  got:      {got}"]
    if difference.kind == "expectation":
        return lines
    lines += other_causes(recording, now)
    if recording.withheld:
        lines.append(f"The recorded run also had {', '.join(recording.withheld)}, which could not be stored.")
    return lines


def warnings_of(recording: Recording) -> list[str]:
    """For when it is made."""
    fix = "A replay may differ or stop there. To have it served, move it into a tool."
    return [f"{sentence} {fix}" for sentence in recording.unrecorded()]


def other_causes(recording: Recording, now: Surroundings | None) -> Iterator[str]:
    """Why a replay may differ although the code has not changed."""
    if recording.was_edited:
        yield "The recording was edited after Loopscope wrote it, which may be the cause."
    if has_hidden_text(recording):
        yield "The recording has a mark in place of what looked like a key, which may be the cause."
    yield from recording.unrecorded()
    if (then := recording.surroundings) is None:
        yield "The recording has no times, ids or requests to serve, which may be the cause. Record it again."
    elif (
        now
        and (then.hash_seed is None or then.hash_seed != now.hash_seed)
        and not _are_one_process(then, now)
    ):
        yield (
            "A set of texts had another order when it was recorded. If that is the cause, "
            + (f"set {HASH_SEED}={then.hash_seed}." if then.hash_seed is not None else "sort the set.")
        )
    elif now and then.at_import and not (now.saw_imports or _are_one_process(then, now)):
        yield "What its modules read as they were imported is served only without `graph=`."


def _are_one_process(then: Surroundings, now: Surroundings) -> bool:
    return then.loaded == now.loaded and not now.saw_imports
