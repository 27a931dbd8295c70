"""Works out what the routers of the last step must see when they run again after an edit."""

from collections.abc import Collection, Iterator
from typing import Any

from loopscope.compat import internals
from loopscope.model.commands import LastRun, StepRef
from loopscope.runtime.state import StateReader, Write, writes_by_task
from loopscope.runtime.stream.prepare import detached
from loopscope.values.plain import plain


def router_views(
    reader: StateReader, last: LastRun, step: StepRef, edited: Collection[str]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """For each task that made a step: its node, and the keys that its routers saw differently.

    A router runs once per task, and sees that task's writes but not its siblings'. Shown the merged state,
    it could change its choice over a key that nobody edited.
    """
    assert reader.graph and reader.shape
    yield from ((node, {}) for node in last.untraced)
    if len(last.tasks) < 2:
        yield from ((task.node, {}) for task in last.tasks)
        return
    untouched = [
        key
        for key in {key for task in last.tasks for key in task.keys}.difference(edited)
        if key in reader.shape.channels and reader.shape.channels[key].kind in ("last", "reducer", "delta")
    ]
    if last.after != step:  # an earlier edit may have changed some
        then, now = reader.state(last.after).values, reader.state(step).values
        untouched = [key for key in untouched if plain(then.get(key)) == plain(now.get(key))]
    before, writes = reader.state(last.before).values, writes_by_task(reader.saver, last.before.address)
    for task in last.tasks:
        own = writes.get(task.id, [])
        yield task.node, {key: _after(reader.graph.channels[key], key, before, own) for key in untouched}


def _after(spec: Any, key: str, before: dict[str, Any], writes: list[Write]) -> Any:
    channel = spec.from_checkpoint(detached(before.get(key, internals.MISSING)))
    channel.update([value for name, value in writes if name == key])
    return channel.get() if channel.is_available() else internals.MISSING
