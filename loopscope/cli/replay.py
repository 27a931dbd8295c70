"""The command `replay`."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext, redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from loopscope.analysis.traces.differences import Difference
from loopscope.analysis.traces.excerpts import shown_sides
from loopscope.cli.output import say
from loopscope.drivers.interpreters import named_interpreter
from loopscope.drivers.workers import Workers
from loopscope.files.paths import typed_path
from loopscope.model.errors import LoopscopeError
from loopscope.privacy.policy import hide
from loopscope.recordings import reader, writer
from loopscope.recordings.expectations import checked, expecting
from loopscope.recordings.folders import recordings_at
from loopscope.recordings.live import Try, total_cost, try_live
from loopscope.recordings.recording import Recording, ignore_pattern
from loopscope.recordings.replay import HAS_STAND_INS, in_a_worker, report
from loopscope.recordings.update import updated
from loopscope.values.plain import counted

_MOST_AT_ONCE = 4


@dataclass(frozen=True)
class _Verdict:
    status: int
    lines: list[str]
    data: dict[str, Any]
    tries: tuple[Try, ...] = ()


def replay(args: Namespace) -> int:
    """Every file is tried, whatever becomes of the others."""
    _check(args)
    files, output = recordings_at(map(typed_path, args.paths), say), sys.stdout
    if args.live:
        times = f"{counted(args.repeat or 1, 'time')} for each of {counted(len(files), 'recording')}"
        say(f"This calls the real model wherever a request has changed, {times}. That spends tokens.")
    statuses, tries = [], list[Try]()
    with redirect_stdout(sys.stderr) if args.json else nullcontext():
        for path, verdict in zip(files, _side_by_side(files, args)):
            if isinstance(verdict, LoopscopeError):
                say(str(verdict) if str(path) in str(verdict) else f"{path}: {verdict}")
                statuses.append(2)
                continue
            statuses.append(verdict.status)
            tries += verdict.tries
            data = {"recording": str(path), **verdict.data}
            print(json.dumps(data) if args.json else "\n".join(verdict.lines), file=output, flush=True)
    if args.live and len(files) > 1 and not args.json:
        print(f"In all: {_rate_and_cost(tries)}")
    return max(statuses)


def _check(args: Namespace) -> None:
    for pattern in args.ignore:
        ignore_pattern(pattern)
    checked(args.expect)
    if args.repeat is not None and not (args.live and args.repeat):
        raise LoopscopeError(
            "--repeat goes with --live, and is 1 or more. Any other replay is the same each time."
        )


def _side_by_side(files: list[Path], args: Namespace) -> Iterator[_Verdict | LoopscopeError]:
    """In order. No two replays share a worker at the same time. Real tools run for one file after another."""
    python = args.python and str(named_interpreter(args.python).path)
    at_once = 1 if args.tools == "live" else min(len(files), os.cpu_count() or 1, _MOST_AT_ONCE)
    free: SimpleQueue[Workers] = SimpleQueue()

    def verdict_on(path: Path) -> _Verdict | LoopscopeError:
        workers = free.get()
        try:
            return _verdict(path, args, workers)
        except LoopscopeError as error:
            return error
        finally:
            free.put(workers)

    # The workers end first, which ends the replays that Ctrl-C has left running.
    with ThreadPoolExecutor(at_once) as threads, ExitStack() as stack:
        for _ in range(at_once):
            free.put(stack.enter_context(Workers(python)))
        stack.callback(threads.shutdown, wait=False, cancel_futures=True)
        yield from threads.map(verdict_on, files)


def _verdict(path: Path, args: Namespace, workers: Workers) -> _Verdict:
    stored = reader.load(path)
    old = expecting(replace(stored, ignore=list(dict.fromkeys([*stored.ignore, *args.ignore]))), args.expect)
    if old.hands_over_stand_ins():
        say(f"{path}: {HAS_STAND_INS}")
    play = partial(in_a_worker, old, workers, args.target, live_tools=args.tools == "live")
    if args.live:
        return _live(path, old, play, args.repeat or 1)
    with play() as player:
        new, difference = updated(player, say) if args.update else (old, player.first_difference())
    is_a_slip = (
        difference and isinstance(difference.got, str) and difference.what in old.expect[len(stored.expect) :]
    )
    if new is not old or ((old.ignore, old.expect) != (stored.ignore, stored.expect) and not is_a_slip):
        writer.save(new, path.resolve())
    if difference is None:
        return _Verdict(0, [f"same     {path} ({counted(len(old.steps), 'step')})"], {"same": True})
    is_updated, lines = new is not old, report(old, difference, player.surroundings)
    if args.update and not is_updated:
        lines.append("A run that breaks an expectation is not accepted, so the recording is as it was.")
    head = f"{'updated' if is_updated else 'DIFFERS':8} {path}"
    data = {"same": False, **_data_of(difference), "updated": is_updated}
    return _Verdict(int(not is_updated), [head, *(f"  {line}" for line in lines)], data)


def _data_of(difference: Difference) -> dict[str, Any]:
    data = {name: getattr(difference, name) for name in ("step", "path", "node", "kind")}
    return {**data, "what": hide(difference.what), **dict(zip(("expected", "got"), shown_sides(difference)))}


def _live(path: Path, recording: Recording, play: Callable[[], Any], times: int) -> _Verdict:
    if not recording.expect:
        raise LoopscopeError(
            f"{path} has no expectation, so there is nothing to judge a live run by, and no model was called "
            "for it. Add one with --expect."
        )
    tries = []
    for _ in range(times):
        with play() as player:
            tries.append(try_live(player))
    reasons = [hide(one.why_it_failed) for one in tries if one.why_it_failed]
    lines = [f"{'FAILS' if reasons else 'passes':8} {path}: {_rate_and_cost(tries)}"]
    lines += [f"  {reasons.count(reason)} × {reason}" for reason in dict.fromkeys(reasons)]
    data = {"same": not reasons, "passed": times - len(reasons), "tries": times, "failures": reasons}
    return _Verdict(
        int(bool(reasons)), lines, data | {"cost": total_cost([one.cost for one in tries])}, tuple(tries)
    )


def _rate_and_cost(tries: list[Try]) -> str:
    passed, cost = sum(not one.why_it_failed for one in tries), total_cost([one.cost for one in tries])
    calls = counted(sum(one.calls for one in tries), "model call")
    return (
        f"{passed} of {len(tries)} passed, {calls}, {'cost unknown' if cost is None else f'{cost:,.4f} USD'}"
    )
