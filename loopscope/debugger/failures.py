"""Describes a run's exception, and clears the way for a retry."""

import traceback
from collections.abc import Sequence

from loopscope.analysis.hints import hint_for
from loopscope.files.sources import is_library_file, short_path
from loopscope.history.thread import History
from loopscope.records.errors import summary_of, text_of
from loopscope.records.journal import Failure
from loopscope.records.steps import Step
from loopscope.values.redaction import redact

_MOST_FRAMES = 100
_LONGEST_MESSAGE = 20_000


class StoredError(Exception):
    """Stands for an exception that was raised in an earlier process."""


def describe(error: BaseException, history: History, step: Step) -> Failure:
    frames = [
        {
            "file": short_path(frame.filename),
            "line": frame.lineno,
            "function": frame.name,
            "code": redact(frame.line or ""),
            "user": not is_library_file(frame.filename),
        }
        for frame in traceback.extract_tb(error.__traceback__)[-_MOST_FRAMES:]
        if "loopscope/debugger/" not in frame.filename.replace("\\", "/")
    ]
    message, cause = text_of(error), error.__cause__
    if cause is not None and text_of(cause) not in message:
        message += f"\nCaused by {summary_of(cause)}"
    failed = [task.node for task in history.tasks(step) if task.raised and not task.handled]
    return Failure(
        step.id,
        type(error).__name__,
        redact(message[:_LONGEST_MESSAGE]),
        list(dict.fromkeys(failed or _noted_nodes(error))),
        frames,
        hint_for(error, history.wiring),
    )


def _noted_nodes(error: BaseException) -> list[str]:
    notes = [note for note in getattr(error, "__notes__", ()) if "task with name '" in note]
    return [note.split("'")[1] for note in notes[-1:]]


def forget_failed_attempts(history: History, step: Step, resumed: Sequence[Step] = ()) -> list[Step]:
    """Remove what failed tasks wrote at a step and in its subgraphs, except questions and their answers.

    When a node succeeds and its router then raises, LangGraph stores the node's writes with the error. A
    resume takes such a task for finished, skips the router, and the run ends as if nothing were wrong.
    A subgraph is taken to go on from its newest step, unless another is among `resumed`.
    Returns the steps that this changed.
    """
    if failed := [task for task in history.tasks(step) if task.error and not task.handled]:
        history.stored.forget_results(step, [task.id for task in failed])
    chosen = {one.namespace: one for one in resumed}
    changed = [step] if failed else []
    for child in history.child_heads(step):
        changed += forget_failed_attempts(history, chosen.get(child.namespace, child), resumed)
    return changed
