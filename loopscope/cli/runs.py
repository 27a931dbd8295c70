"""The commands `inspect`, `show` and `delete`. For our own runs, they do not wait for LangGraph's import."""

import json
import sys
import time
from argparse import Namespace
from datetime import UTC, datetime
from typing import Any

from loopscope.cli.output import Output, finding_line, say
from loopscope.cli.tree_text import detail_lines, summary_line, tree_lines
from loopscope.files.data import default_database
from loopscope.model.errors import LoopscopeError
from loopscope.model.summary import RunSummary
from loopscope.privacy.policy import Hider
from loopscope.queries.runs import FoundRun, Runs, runs_at
from loopscope.queries.span import SpanDetail, cut, learn_secrets, span_detail
from loopscope.queries.tree import rows_of
from loopscope.sources.agent_server.access import Access, is_server_url
from loopscope.sources.own_runs import open_runs
from loopscope.stores.own.deletion import RunInUse, delete_run, give_room_back, total_size
from loopscope.stores.own.older_runs import delete_older_run, older_thread_ids
from loopscope.stores.own.schema import version_of

_DAY_SECONDS = 24 * 3600


def found_run(runs: Runs, name: str) -> FoundRun:
    run = runs.find(name)
    if run.note:
        say(run.note)
    return run


def access_of(args: Namespace) -> Access:
    return Access.of(args.key_env, args.header_env)


def refuse_a_server(db: str | None, what: str) -> None:
    if is_server_url(db):
        raise LoopscopeError(
            f"A server does not give what it takes to {what}. Open its thread on the page, choose Copy to my "
            "runs, and use the copy."
        )


def inspect(args: Namespace) -> int:
    if args.db and args.named_db:
        raise LoopscopeError("Two databases are named. Name one.")
    if args.thread is not None and (args.search or args.faulty or args.status or args.limit is not None):
        raise LoopscopeError(
            "--thread prints one run, and the other options narrow a list. Use one or the other."
        )
    with runs_at(args.db or args.named_db, access_of(args)) as runs:
        if args.thread is not None:
            from loopscope.cli.printer import print_thread

            run = found_run(runs, args.thread)
            print_thread(run.source.history(run.id), run.summary.outcome, args.json)
            return 0
        output, count = Output(args.json), 0
        found = runs.listed(args.search, faulty=args.faulty, status=args.status, limit=args.limit)
        for count, one in enumerate(found, 1):  # noqa: B007
            output.emit(_row(one), [summary_line(one)])
        if not count:
            print("No runs found.", file=sys.stderr)
        if is_server_url(runs.label) and (args.faulty or (args.search and not count)):
            say(runs.sources[0].limits)
    return 0


def _row(run: RunSummary) -> dict[str, Any]:
    outcome = run.outcome
    names = ("first_input", "program_thread_id", "faulty", "turns", "answer", "tokens", "cost")
    return {
        "thread_id": run.thread_id,
        "name": run.name,
        "checkpoints": run.checkpoints,
        "updated": datetime.fromtimestamp(run.active, UTC).isoformat() if run.active else None,
        "status": run.status,
        **{name: getattr(outcome, name) for name in names},
        **({"incomplete": outcome.incomplete} if outcome.incomplete else {}),
    }


def values_of(detail: SpanDetail, hider: Hider, *, whole: bool) -> dict[str, Any]:
    """They are cut only once they are hidden, since a part of a secret is not known as one."""
    values = hider.hide({**detail.more, "input": detail.input, "output": detail.output})
    return values if whole else dict(cut(values))


def show(args: Namespace) -> int:
    output = Output(args.json)
    with runs_at(args.db, access_of(args)) as runs:
        run = found_run(runs, args.run)
        if args.span is not None:
            detail = span_detail(run, args.span, output.hider)
            values = values_of(detail, output.hider, whole=args.full)
            output.emit(
                {**detail.row.data(), **values}, [] if args.json else detail_lines(detail.row, values)
            )
            return 0
        tree = run.source.call_tree(run.id)
        learn_secrets(output.hider, run, tree)
        rows, ending = rows_of(tree), {**_row(run.summary), "findings": tree.findings}
        if args.json:
            output.write(
                "\n".join(map(json.dumps, output.hider.hide([*(row.data() for row in rows), ending])))
            )
        else:
            lines = tree_lines(run.summary, tree, rows, output.hider, whole=args.full)
            output.emit(ending, [*lines, *map(finding_line, tree.findings)])
    return 0


def delete(args: Namespace) -> int:
    if bool(args.runs) == (args.older_than is not None):
        raise LoopscopeError("Name the runs to delete, or give --older-than DAYS. Do one of the two.")
    if is_server_url(args.db):
        raise LoopscopeError("Loopscope never deletes a server's threads. Name a database of your own runs.")
    with runs_at(args.db) as runs:  # read-only, so that no other database is given our tables
        if not (runs.database and version_of(runs.database)):
            raise LoopscopeError(
                f"{runs.label} holds no runs of Loopscope's, and no others are ever deleted."
            )
    database = open_runs(args.db or default_database())
    try:
        runs, size, kept = Runs.in_database(database), total_size(database), []
        damaged = set(older_thread_ids(database)).intersection(args.runs)  # all others have been moved
        if args.runs:
            ids = list(
                dict.fromkeys(name if name in damaged else found_run(runs, name).id for name in args.runs)
            )
        else:
            before = time.time() - args.older_than * _DAY_SECONDS
            ids = [run.thread_id for run in runs.listed() if (run.active or 0) < before]
        for id in ids:
            try:
                if id in damaged:  # in a database that the user named, its checkpoints may be a program's
                    delete_older_run(database, id, with_checkpoints=not args.db)
                delete_run(database, id)
            except RunInUse as error:
                kept.append(id)
                say(f"{id} is kept. {error}")
        if count := len(ids) - len(kept):
            give_room_back(database, size)
        print(f"Deleted {count:,} run{'s' * (count != 1)} from {database.label}.")
        return 2 if kept else 0
    finally:
        database.release()
