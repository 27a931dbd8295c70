"""Records why a stream failed, and clears the way for a retry."""

from collections.abc import Sequence
from dataclasses import replace

from loopscope.analysis.overflow import why_too_long
from loopscope.analysis.router_inputs import what_it_lacked
from loopscope.debugger.live_stream import LiveStream
from loopscope.debugger.stop import Stop
from loopscope.history.history import History
from loopscope.model.errors import LoopscopeError, StorageError, summary_of
from loopscope.model.events import StreamEnded, WorkerEnded
from loopscope.model.journal import Failure
from loopscope.model.namespaces import Namespace
from loopscope.model.spans import ModelSpan, ToolSpan
from loopscope.model.steps import Step

_COMPARED = 60  # characters of an error. A span and a failure cut it differently
_CRASH_HINT = (
    "Every step that is shown is kept. Retry starts a new worker and runs the node again from its start, "
    "though part of its work may be done."
)


class StoredError(Exception):
    """Stands for an exception that was raised in another process."""


def failure_of(stream: LiveStream, *, was_moving: bool) -> Failure | None:
    """Without its checkpoint. A worker that ends during a pause, with nothing running, fails nothing."""
    if error := stream.own_error:
        return Failure("", type(error).__name__, str(error), [], [])
    if isinstance(stream.ending, StreamEnded):
        return stream.ending.failure
    assert stream.ending
    started, working = stream.running()
    if not (working or was_moving):
        return None
    # A task that has ended, and whose result was not stored, will run again too.
    running = {task.namespace for task in started}
    ended = [task for task in stream.unstored.values() if task.namespace not in running]
    return _worker_failure(stream.ending, [task.namespace for task in (*working, *ended)])


def _worker_failure(ending: WorkerEnded, tasks: list[str]) -> Failure:
    paths = [Namespace(task).path for task in tasks]
    names = ", ".join(dict.fromkeys(" › ".join(path) for path in paths))
    message = f"The worker {ending.how} " + (f"while it ran {names}." if names else "between two nodes.")
    if ending.output:
        message += f" Its last output:\n{ending.output}"
    kind = "WorkerCrashed" if ending.crashed else "WorkerEnded"
    return Failure("", kind, message, list(dict.fromkeys(path[0] for path in paths)), [], _CRASH_HINT)


def error_of(stream: LiveStream, failure: Failure) -> BaseException:
    """The live exception, or else one that stands for it."""
    live = stream.own_error or (stream.ending.error if isinstance(stream.ending, StreamEnded) else None)
    ours = {kind.__name__: kind for kind in (LoopscopeError, StorageError)}.get(failure.kind)
    return live if live is not None else ours(failure.message) if ours else StoredError(failure.summary)


def placed(failure: Failure, history: History, step: Step) -> Failure:
    failed = [task.node for task in history.tasks(step) if task.raised and not task.handled]
    nodes, hint = list(dict.fromkeys(failed or failure.nodes)), _told_by_its_span(failure, history)
    return replace(failure, checkpoint_id=step.id, nodes=nodes, hint=f"{hint} {failure.hint}".strip())


def _told_by_its_span(failure: Failure, history: History) -> str:
    """What is known of the call or the router that raised, and that its error does not say."""
    journal = history.journal
    for id in range(journal.last_span, journal.turns[-1] if journal.turns else 0, -1):
        span = journal.spans.get(id)
        if not (span and span.error and failure.summary.startswith(span.error[:_COMPARED])):
            continue
        if isinstance(span, ModelSpan):
            return why_too_long(journal, span)
        if isinstance(span, ToolSpan):
            return f"Of the tool {span.name}: {span.note}." * bool(span.note)
        if span.kind == "router":
            return what_it_lacked(history, span)
    return ""


def forget_failed_attempts(history: History, step: Step, resumed: Sequence[Step] = ()) -> list[Step]:
    """Remove what failed tasks wrote at a step and in its subgraphs, except questions and their answers.

    When a node succeeds and its router then raises, LangGraph stores the node's writes with the error. A
    resume takes such a task for finished, skips the router, and the run ends as if nothing were wrong.
    A subgraph is taken to go on from its newest step, unless another is among `resumed`.
    Returns the steps that this changed.
    """
    if failed := [task for task in history.tasks(step) if task.error and not task.handled]:
        history.own.forget_results(step, [task.id for task in failed])
    chosen = {one.namespace: one for one in resumed}
    changed = [step] if failed else []
    for child in history.child_heads(step):
        changed += forget_failed_attempts(history, chosen.get(child.namespace, child), resumed)
    return changed


def check_begun(stop: Stop) -> None:
    """For the page and the command line, where an input that starts nothing is bad input and not a stop."""
    if stop.checkpoint_id is None and stop.error is not None:
        if isinstance(stop.error, LoopscopeError):
            raise stop.error
        raise LoopscopeError(f"The graph refused the input: {cause_of(stop.error)}")


def cause_of(error: BaseException) -> str:
    return str(error) if isinstance(error, StoredError) else summary_of(error)
