"""Works out what the routers of the last step must see when they run again after an edit."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from langgraph.channels import BinaryOperatorAggregate, DeltaChannel, LastValue
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.pregel import Pregel

from loopscope.compat import internals
from loopscope.debugger.prepare import detached
from loopscope.history.routes import last_run_step
from loopscope.history.thread import History
from loopscope.records.channels import CONTROL
from loopscope.records.steps import Step
from loopscope.stores.saver import address
from loopscope.values.plain import plain

Write = tuple[str, Any]


def writes_by_task(history: History, saver: BaseCheckpointSaver, step: Step) -> dict[str, list[Write]]:
    """What each task that ran from a step wrote, in order, as the user's own types."""
    saved = saver.get_tuple(address(history.thread_id, step.namespace, step.id))
    writes: dict[str, list[Write]] = {}
    for task_id, channel, value in (saved and saved.pending_writes) or ():
        if channel not in CONTROL:
            writes.setdefault(task_id, []).append((channel, value))
    return writes


def router_views(
    history: History, saver: BaseCheckpointSaver, step: Step, graph: Pregel, edited: Collection[str]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """For each task that made a step: its node, and the keys that its routers saw differently.

    A router runs once per task, and sees that task's writes but not its siblings'. Shown the merged state,
    it could change its choice over a key that nobody edited.
    """
    origin = last_run_step(history, step)
    parent, ran = history.parent(origin), history.ran(origin)
    if parent is None or not ran:
        return
    tasks = history.tasks(parent)
    # A task that wrote only untracked values left no trace.
    yield from ((node, {}) for node in (Counter(ran) - Counter(task.node for task in tasks)).elements())
    tasks = [task for task in tasks if not task.handled]
    if len(tasks) < 2:
        yield from ((task.node, {}) for task in tasks)
        return
    then, now = history.snapshot(origin).values, history.snapshot(step).values
    untouched = [
        key
        for key in {key for task in tasks for key in task.keys}
        if key not in edited
        and isinstance(graph.channels.get(key), LastValue | BinaryOperatorAggregate | DeltaChannel)
        and (origin == step or plain(then.get(key)) == plain(now.get(key)))
    ]
    before, writes = history.load(parent, saver).values, writes_by_task(history, saver, parent)
    for task in tasks:
        own = writes.get(task.id, [])
        yield task.node, {key: _after(graph.channels[key], key, before, own) for key in untouched}


def _after(spec: Any, key: str, before: dict[str, Any], writes: list[Write]) -> Any:
    channel = spec.from_checkpoint(detached(before.get(key, internals.MISSING)))
    channel.update([value for name, value in writes if name == key])
    return channel.get() if channel.is_available() else internals.MISSING
