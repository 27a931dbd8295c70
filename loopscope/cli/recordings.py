"""The commands `record` and `replay`."""

import json
import os
import sys
from argparse import Namespace
from contextlib import chdir, nullcontext, redirect_stdout
from dataclasses import replace
from pathlib import Path

from loopscope.analysis.traces.differences import Difference
from loopscope.analysis.traces.excerpts import shown_sides
from loopscope.cli.output import say
from loopscope.cli.runs import found_run
from loopscope.drivers.interpreters import named_interpreter
from loopscope.drivers.workers import Workers
from loopscope.files.paths import typed_path
from loopscope.files.reader import MAX_BYTES, MAX_MEGABYTES, read_file
from loopscope.history.history import History
from loopscope.model.errors import LoopscopeError
from loopscope.model.outcomes import OFFLINE_VARIABLE
from loopscope.privacy.policy import hide
from loopscope.queries.runs import runs_at
from loopscope.recordings import reader, recording, writer
from loopscope.recordings.recording import Recording, ignore_pattern
from loopscope.recordings.replay import (
    HAS_STAND_INS,
    NO_TARGET,
    load_target,
    playing,
    project_folder,
    report,
    settings_of,
    stand_in_keys,
    variables_set,
)
from loopscope.recordings.update import updated
from loopscope.sessions.second_run import stored_history
from loopscope.sources.export import export_checkpoints
from loopscope.sources.origin import why_incomplete
from loopscope.stores.lookup import run_in
from loopscope.stores.own.runs import RunInfo
from loopscope.targets.loader import Loader
from loopscope.values.plain import counted


def record(args: Namespace) -> int:
    path = typed_path(args.output)
    with runs_at(args.db) as runs:
        run = found_run(runs, args.run)
        if runs.database is None:
            raise LoopscopeError(f"{runs.label} is a recording already. Name a database with --db.")
        if path.suffix.lower() in (".sqlite", ".sqlite3", ".db"):
            export_checkpoints(run.source.history(run.id), path)
            say(f"Wrote {path}. SqliteSaver reads it with the thread_id {run.id}.")
            return 0
        check_replaceable(path)
        with Workers() as workers:
            history = stored_history(runs.database, run.id, Loader(workers))
            save_run(history, run_in(runs.database, run.id) or RunInfo(run.id, run.id), path)
    return 0


def check_replaceable(path: Path) -> None:
    if path.is_dir() or (path.is_file() and path.stat().st_size and not _is_a_recording(path)):
        raise LoopscopeError(
            f"{path} exists and is not a recording, so it is kept. Choose another file name."
        )


def save_run(history: History, info: RunInfo, path: Path) -> None:
    made = recording.record(history, history.head(), info)
    writer.save(made, path)
    say(f"Recorded {counted(len(made.steps), 'step')} in {path}.")
    if lacks := why_incomplete(info):
        say(f"The recording ends where the stored run does. {lacks}")
    if not (made.target or made.design):
        say(f"{NO_TARGET} Replay it with --target, or pass `graph` to loopscope.replay.")


def replay(args: Namespace) -> int:
    """Every file is tried, whatever becomes of the others."""
    for pattern in args.ignore:
        ignore_pattern(pattern)
    python = args.python and str(named_interpreter(args.python).path)
    statuses, output = [], sys.stdout
    with Workers(python) as workers, redirect_stdout(sys.stderr) if args.json else nullcontext():
        for path in _files(args.paths):
            try:
                old, difference = _replay(path, args, Loader(workers))
            except LoopscopeError as error:
                say(str(error) if str(path) in str(error) else f"{path}: {error}")
                statuses.append(2)
                continue
            statuses.append(int(difference is not None and not args.update))
            lines = (
                [_as_json(path, difference, args.update)]
                if args.json
                else _as_text(path, old, difference, args.update)
            )
            print("\n".join(lines), file=output, flush=True)
    return max(statuses)


def _replay(path: Path, args: Namespace, loader: Loader) -> tuple[Recording, Difference | None]:
    stored, file = reader.load(path), path.resolve()
    old = replace(stored, ignore=list(dict.fromkeys([*stored.ignore, *args.ignore])))
    if old.hands_over_stand_ins():
        say(f"{path}: {HAS_STAND_INS}")
    with (
        chdir(Path.cwd() if args.target else project_folder(old)),
        variables_set({**stand_in_keys(old, args.target or old.target), OFFLINE_VARIABLE: "1"}),
    ):
        target = loader.target(args.target, *settings_of(old)) if args.target else load_target(old, loader)
        try:
            with playing(old, target.graph, live_tools=args.tools == "live") as player:
                new, difference = updated(player, say) if args.update else (old, player.first_difference())
        except KeyboardInterrupt:  # a node may be stuck
            target.graph.driver.end()
            raise
        finally:
            target.close()
    if new is not old or old.ignore != stored.ignore:
        writer.save(new, file)
    return old, difference


def _files(texts: list[str]) -> list[Path]:
    files = []
    for path in map(typed_path, texts):
        inside = list(filter(_is_to_be_tried, _json_files(path))) if path.is_dir() else [path]
        if not inside:
            raise LoopscopeError(f"{path} holds no recording. Make one with `loopscope run --record`.")
        files += inside
    return files


def _json_files(folder: Path) -> list[Path]:
    """With each broken link, and each folder that cannot be listed, so that they are reported."""
    found: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=lambda error: found.append(Path(error.filename))):
        folders[:] = [name for name in folders if not name.startswith(".")]
        files = (Path(parent, name) for name in names if name.endswith(".json") and not name.startswith("."))
        found.extend(file for file in files if os.path.isfile(file) or not os.path.exists(file))  # noqa: PTH110, PTH113 - Path's raise
    return sorted(found)


def _is_to_be_tried(file: Path) -> bool:
    if reader.may_be_one(file):
        return True
    if file.stat().st_size > MAX_BYTES:
        say(f'{file} is passed over: it has more than {MAX_MEGABYTES} MB, and no "kind": "{writer.KIND}".')
    return False


def _is_a_recording(file: Path) -> bool:
    try:
        return reader.looks_like_one(read_file(file))
    except LoopscopeError:
        return False


def _as_text(path: Path, old: Recording, difference: Difference | None, is_updated: bool) -> list[str]:
    if difference is None:
        return [f"same     {path} ({counted(len(old.steps), 'step')})"]
    return [
        f"{'updated' if is_updated else 'DIFFERS':8} {path}",
        *(f"  {line}" for line in report(old, difference)),
    ]


def _as_json(path: Path, difference: Difference | None, is_updated: bool) -> str:
    data = {"recording": str(path), "same": difference is None}
    if difference:
        data |= {name: getattr(difference, name) for name in ("step", "path", "node", "kind")}
        data["what"] = hide(difference.what)
        data |= {**dict(zip(("expected", "got"), shown_sides(difference))), "updated": is_updated}
    return json.dumps(data)
