"""The command `record`."""

from argparse import Namespace
from pathlib import Path

from loopscope.cli.output import say
from loopscope.cli.runs import found_run, refuse_a_server
from loopscope.drivers.workers import Workers
from loopscope.files.paths import typed_path
from loopscope.files.reader import read_file
from loopscope.history.history import History
from loopscope.model.errors import LoopscopeError
from loopscope.queries.runs import runs_at
from loopscope.recordings import reader, recording, writer
from loopscope.recordings.expectations import broken, checked, expecting, why_broken
from loopscope.recordings.replay import (
    NO_TARGET,
    warnings_of,
)
from loopscope.sessions.second_run import stored_history
from loopscope.sources.export import export_checkpoints
from loopscope.sources.origin import why_incomplete
from loopscope.stores.lookup import run_in
from loopscope.stores.own.runs import RunInfo
from loopscope.targets.loader import Loader
from loopscope.values.plain import counted


def record(args: Namespace) -> int:
    path, expect = typed_path(args.output), checked(args.expect)
    refuse_a_server(args.db, "write a recording")
    with runs_at(args.db) as runs:
        run = found_run(runs, args.run)
        if runs.database is None:
            raise LoopscopeError(f"{runs.label} is a recording already. Name a database with --db.")
        if path.suffix.lower() in (".sqlite", ".sqlite3", ".db"):
            if expect:
                raise LoopscopeError("An expectation is kept in a recording. End the file's name in .json.")
            export_checkpoints(run.source.history(run.id), path)
            say(f"Wrote {path}. SqliteSaver reads it with the thread_id {run.id}.")
            return 0
        check_replaceable(path)
        with Workers() as workers:
            history = stored_history(runs.database, run.id, Loader(workers))
            save_run(history, run_in(runs.database, run.id) or RunInfo(run.id, run.id), path, expect)
    return 0


def check_replaceable(path: Path) -> None:
    if path.is_dir() or (path.is_file() and path.stat().st_size and not _is_a_recording(path)):
        raise LoopscopeError(
            f"{path} exists and is not a recording, so it is kept. Choose another file name."
        )


def save_run(history: History, info: RunInfo, path: Path, expect: list[str]) -> None:
    made = expecting(recording.record(history, history.head(), info), expect)
    writer.save(made, path)
    say(f"Recorded {counted(len(made.steps), 'step')} in {path}.")
    for line in (*warnings_of(made), *map(why_broken, broken(history, history.head(), made.expect))):
        say(line)
    if lacks := why_incomplete(info):
        say(f"The recording ends where the stored run does. {lacks}")
    if not (made.target or made.design):
        say(f"{NO_TARGET} Replay it with --target, or pass `graph` to loopscope.replay.")


def _is_a_recording(file: Path) -> bool:
    try:
        return reader.looks_like_one(read_file(file))
    except LoopscopeError:
        return False
