"""What each command does. Each returns the exit status."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import chdir, contextmanager, nullcontext, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

from loopscope.analysis.finding import finding_data
from loopscope.analysis.saved import all_clear, check_history, not_understood
from loopscope.cli.output import finding_line
from loopscope.cli.printer import Printer
from loopscope.cli.recordings import check_replaceable, save_run
from loopscope.compat.releases import response_schema
from loopscope.debugger.api import named_thread, new_run_info, stored_or_copied
from loopscope.debugger.commands import Advance, Answer, Begin
from loopscope.debugger.failures import check_begun
from loopscope.debugger.run import Run
from loopscope.debugger.stop import Stop
from loopscope.designs.code import module_source
from loopscope.designs.designs import Design
from loopscope.designs.graph.problems import problems_of
from loopscope.designs.graph.spec import GraphSpec
from loopscope.designs.needs import needs_of
from loopscope.designs.spec import LoopSpec
from loopscope.designs.support import switched_off
from loopscope.diagram.formats import FORMATS
from loopscope.diagram.topology import topology
from loopscope.diagram.trail import observed_in, trail_to
from loopscope.drivers.interpreters import named_interpreter
from loopscope.drivers.workers import Workers
from loopscope.files.data import default_database
from loopscope.files.paths import typed_path
from loopscope.files.reader import parse_object, read_file
from loopscope.history.status import status_of
from loopscope.model.errors import LoopscopeError, StorageError
from loopscope.recordings import reader
from loopscope.recordings.expectations import checked
from loopscope.sources.own_runs import IN_MEMORY_ONLY, OwnRuns, open_runs
from loopscope.stores.locations import Location, from_any_folder
from loopscope.stores.own.runs import has_steps
from loopscope.targets.answers import typed_answer
from loopscope.targets.inputs import (
    context_warning,
    json_or_text,
    parse_input,
    read_argument,
    run_settings,
)
from loopscope.targets.loader import Loader
from loopscope.targets.project import CONFIG_NAME, Project
from loopscope.targets.recipes import identify
from loopscope.targets.target import Target
from loopscope.web.launch import Launch

_STATUS = {"finished": 0, "error": 1}
_STOPPED_EARLY = 3
_MOST_EXPORT_STEPS = 1000


def serve(args: Namespace) -> int:
    text, loaded = args.input and read_argument(args.input), None
    if recording := _named_recording(args):
        return _serve_recording(args, recording)
    target = args.target or ("." if text and Path(CONFIG_NAME).is_file() else None)
    with _loader(args) as loader:
        if target:
            found, name = identify(target)
            if isinstance(found, GraphSpec) and not text:
                pass  # it may be unfinished, and the page shows what it lacks
            elif name or not isinstance(found, Project):
                loaded = loader.target(target)
            elif text:
                loaded = loader.target(f"{found.file}:{found.first_graph}")
        if text:
            parse_input(loaded or loader.design(LoopSpec()), text)
        if args.db:
            open_runs(args.db).release()
        _serve(args, Launch(target, loaded, text, OwnRuns(args.db), workers=loader.workers))
    return 0


def _serve(args: Namespace, launch: Launch) -> None:
    from loopscope.web import server  # Streamlit is slow to import, and only the page needs it

    launch = replace(launch, open_browser=not args.no_browser, allowed_hosts=tuple(args.allow_host))
    server.serve(launch, args.host, args.port)


def _named_recording(args: Namespace) -> Path | None:
    path = typed_path(args.target or "")
    is_a_file = os.path.isfile(path)  # noqa: PTH113 - Path.is_file raises for a name that is too long
    return path if is_a_file and path.suffix != ".py" and reader.looks_like_one(read_file(path)) else None


def _serve_recording(args: Namespace, path: Path) -> int:
    """From its project's folder, where a replay runs too."""
    if args.input:
        raise LoopscopeError(f"{path} is a recording, which has its own input. Leave out --input.")
    folder, file = reader.load(path).folder, path.resolve()
    python = args.python and str(named_interpreter(args.python).path)
    runs = OwnRuns(args.db and from_any_folder(args.db))
    runs.database.release()  # one that cannot be used is refused before the page starts
    with chdir(folder if folder.is_dir() else Path.cwd()), Workers(python, dict(os.environ)) as workers:
        _serve(args, Launch(runs=runs, workers=workers, recording=file))
    return 0


@contextmanager
def _loader(args: Namespace) -> Iterator[Loader]:
    if args.python is not None:
        named_interpreter(args.python)  # a wrong one is refused before anything starts
    with Workers(args.python, dict(os.environ)) as workers:
        yield Loader(workers)


def run(args: Namespace) -> int:
    config = parse_object(read_argument(args.config), "--config") if args.config else {}
    context = parse_object(read_argument(args.context), "--context") if args.context else None
    answers = list(map(read_argument, args.answer))
    for answer in answers:  # broken JSON is refused before anything runs
        json_or_text(answer)
    if args.record:
        check_replaceable(typed_path(args.record))
    elif args.expect:
        raise LoopscopeError("An expectation is kept in a recording. Add --record FILE.")
    checked(args.expect)
    printer = Printer(args.json)
    with redirect_stdout(sys.stderr) if args.json else nullcontext(), _loader(args) as loader:
        target = loader.target(args.target, config, context, named_thread(config))
        is_kept_off_the_disk = target.graph.shape.is_encrypted and not args.db
        if is_kept_off_the_disk:
            print(f"loopscope: {IN_MEMORY_ONLY}", file=sys.stderr)
        location = None if is_kept_off_the_disk else args.db or default_database()
        with _started(target, args.input, config, context, location) as active:
            stop = _drive(active, answers, args.max_steps, printer)
            if isinstance(stop.error, StorageError):
                raise stop.error
            reason = stop.reason if stop.reason in ("finished", "error", "interrupt") else "step_cap"
            history, here = active.history, active.here
            printer.ending(
                reason,
                history,
                here,
                status_of(history, here),
                stop.values,
                list(map(finding_data, active.findings.at(here))),
            )
            if args.record:
                save_run(history, active.state.info, typed_path(args.record), args.expect)
    return _STATUS.get(reason, _STOPPED_EARLY)


@contextmanager
def _started(
    target: Target, text: str | None, config: dict[str, Any], context: Any, location: Location
) -> Iterator[Run]:
    input = parse_input(target, None if text is None else read_argument(text))
    info = new_run_info(input, *run_settings(target.schemas, config, context), origin=target.origin)
    info = replace(info, thread_id=target.take_thread_id() or info.thread_id)
    for note in _notes_on(target):
        print(f"loopscope: {note}", file=sys.stderr)
    if warning := context_warning(target.schemas, info.context):
        print(f"loopscope: {warning} Pass --context to `loopscope run`.", file=sys.stderr)
    database = open_runs(location)
    active = Run(target.graph, database, info)
    # If the config names a stored run, this is another turn of it.
    if stored_or_copied(database, info.thread_id) and has_steps(database, info.thread_id):
        active.open()
    try:
        check_begun(active.do(Begin(input)))
        yield active
    except KeyboardInterrupt:  # a node may be stuck, and the run records that it was cut off
        target.graph.driver.end()
        raise
    finally:
        active.release()


def _notes_on(target: Target) -> Iterator[str]:
    yield from target.notes
    design = target.design
    for option, why in (switched_off(design, target.graph.shape.all_tools) if design else {}).items():
        yield f"{option} has no effect. {why}"
    if isinstance(design, GraphSpec):
        yield from (one.sentence(design) for one in problems_of(design))


def _drive(active: Run, answers: list[str], most: int, printer: Printer | None) -> Stop:
    history, stop, steps = active.history, active.state.stop, 0
    printed = history.order.index(active.here)
    while True:
        new = history.order[printed:]
        printed += len(new)
        if printer:
            for step in filter(history.is_shown, new):
                printer.step(history, step)
        if stop.reason in ("finished", "error"):
            return stop
        if stop.reason == "interrupt":
            if not answers:
                return stop
            given = {
                one.id: typed_answer(one.value, response_schema(one), answer)
                for one, answer in zip(stop.interrupts, answers)
            }
            answers = answers[len(given) :]
            stop = active.do(Answer(given, confirmed=True))
        elif steps == most:
            return stop
        else:
            steps += 1
            stop = active.do(Advance("out" if stop.path else "step"))


def export(args: Namespace) -> int:
    output = typed_path(args.output)
    ending = output.suffix.lower().lstrip(".")
    if ending not in (*FORMATS, "py"):
        raise LoopscopeError(
            f"Cannot tell a format from {output.name}. End it in .{', .'.join(FORMATS)} or .py."
        )
    if ending == "py":
        design, _ = identify(args.target)
        if not isinstance(design, Design):
            raise LoopscopeError(f"Only a design can be exported as code, and {args.target} is code already.")
        with _loader(args) as loader:
            loader.design(design)  # one that cannot be built is not exported
        if output.resolve() in needs_of(design).files:
            raise LoopscopeError(
                f"The design uses {output}, and export would overwrite it. Choose another name."
            )
        data = module_source(design).encode()
    else:
        with _loader(args) as loader:
            data = _diagram(loader.target(args.target), ending, args.input, args.expand)
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_bytes(data)
    except OSError as error:
        raise LoopscopeError(f"Cannot write {output}: {error.strerror}. Choose another path.") from None
    return 0


class _Everything:
    def __contains__(self, id: object) -> bool:
        return str(id).count("|") < 5  # a graph may hold itself


def _diagram(target: Target, ending: str, text: str | None, expand: bool) -> bytes:
    expanded = _Everything() if expand else ()
    if text is None:
        return FORMATS[ending](topology(target.graph.shape, None, expanded), None)
    with _started(target, text, {}, None, None) as active:
        _drive(active, [], _MOST_EXPORT_STEPS, None)
        drawn = topology(target.graph.shape, observed_in(active.history), expanded)
        return FORMATS[ending](drawn, trail_to(active.history, active.here))


def check(args: Namespace) -> int:
    printer = Printer(args.json)
    checked = check_history(read_file(typed_path(args.file)), args.file)
    for one in checked:
        for finding in one.findings:
            printer.emit(
                {**finding_data(finding), "conversation": one.label},
                [finding_line(finding_data(finding), one.place(finding))],
            )
    faulty = any(one.findings for one in checked)
    if problem := not_understood(checked, args.file):
        if not faulty:
            raise LoopscopeError(problem)
        print(problem, file=sys.stderr)
    elif (verdict := all_clear(checked)) and not args.json:
        print(verdict)
    return int(faulty)
