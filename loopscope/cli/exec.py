"""`loopscope exec`. Its stdout is the command's, so all that it says goes to stderr."""

import os
import secrets
import signal
import sys
import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from functools import partial

from loopscope.drivers.process import ending_text
from loopscope.drivers.workers import Workers
from loopscope.model.errors import LoopscopeError
from loopscope.model.program_messages import CHANNEL_VARIABLE
from loopscope.model.readings import HASH_SEED
from loopscope.programs.command import Command, end_as
from loopscope.programs.environment import attaching_variables
from loopscope.programs.program import Program
from loopscope.runtime.attach import entry
from loopscope.runtime.attach.notes import say
from loopscope.sessions.registry import Registry
from loopscope.sources.own_runs import OwnRuns
from loopscope.stores.locations import Location
from loopscope.values.plain import counted
from loopscope.web.launch import Launch


def execute(args: Namespace) -> int:
    words = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not words:
        raise LoopscopeError("Name the command to run, as in loopscope exec -- python script.py")
    if args.pause and args.no_page:
        raise LoopscopeError(
            "With --no-page, nothing could let a paused run go on. Leave one of the two out."
        )
    environment = dict(os.environ)  # before Streamlit adds to it
    with (
        redirect_stdout(sys.stderr),
        attached(args.db, pause=args.pause, has_page=not args.no_page) as program,
        nullcontext() if args.no_page else page_of(program, args.port, open_browser=not args.no_browser),
    ):
        environment |= attaching_variables(environment, program.channel)
        # Python would choose one in secret, and a replay needs the same.
        environment[HASH_SEED] = environment.get(HASH_SEED) or str(secrets.randbelow(2**32 - 1) + 1)
        command = Command(words, environment, partial(_mention_paused_runs, program))
        status = command.run()
        program.ending = f"Your program {ending_text(status)}."
        if not (args.no_page or command.was_told_to_end):
            _stay_until_told(program)
    for line in _summary(program):
        say(line)
    return end_as(status)


def _summary(program: Program) -> Iterator[str]:
    rows = program.catalog.listed()
    stored = [row for row in rows if not row.is_in_memory]
    if not (rows or program.stopped):
        yield f"No call was recorded. {program.why_no_call()}"
    if in_memory := len(rows) - len(stored):
        yield f"Not stored, because the graph encrypts its checkpoints: {counted(in_memory, 'run')}."
    if stored:
        incomplete = sum(row.is_incomplete for row in stored)
        lacking = f" {incomplete:,} of them {'is' if incomplete == 1 else 'are'} incomplete." * bool(
            incomplete
        )
        yield f"{counted(len(stored), 'run')} stored in {program.runs.database.label}.{lacking}"


def _mention_paused_runs(program: Program) -> None:
    """A server that is told to stop waits for its requests."""
    if paused := sum(row.status == "paused" for row in program.catalog.listed()):
        say(f"Your program may wait for {counted(paused, 'paused run')}. Choose Detach at {program.url}")


def _stay_until_told(program: Program) -> None:
    told = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: told.set())
    program.settle()
    if not program.catalog.rows:
        program.ending += f" No call was recorded. {program.why_no_call()}"
    say(f"{program.ending} The page stays at {program.url} until you press Ctrl-C.")
    while not told.wait(1):  # on Windows, a wait with no end cannot be interrupted
        pass
    signal.signal(signal.SIGINT, signal.default_int_handler)


@contextmanager
def attached(location: Location, *, pause: bool, has_page: bool, says: bool = True) -> Iterator[Program]:
    # This may itself be under `exec`. Its own graphs and workers are no part of that program.
    os.environ.pop(CHANNEL_VARIABLE, None)
    entry.use_channel("")
    runs = OwnRuns(location)
    program = Program(runs, pause=pause, has_page=has_page, say=say if says else None)
    try:
        yield program
    finally:
        program.close()
        runs.release()


@contextmanager
def page_of(program: Program, port: int | None, *, open_browser: bool) -> Iterator[Registry]:
    """On a thread, because the main one takes the signals."""
    with Workers(shell=dict(os.environ)) as workers:
        from loopscope.web import server  # Streamlit is slow to import, and --no-page does not need it

        registry = Registry(program.runs, workers, program)
        program.serve_at(server.serve_in_background(Launch(open_browser=open_browser), registry, port))
        yield registry
