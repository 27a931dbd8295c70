"""What a tool does to its graph besides giving a result. A tool that is served does the same.

Each effect is a dict with one key:
- `wrote`: a channel of the state and its value
- `stored`: a namespace, a key and a value of the graph's store. None deletes
- `streamed`: an event for the stream writer
"""

from contextlib import suppress
from functools import cache
from typing import Any

from langgraph.config import get_store, get_stream_writer
from langgraph.store.base import PutOp
from langgraph.store.memory import InMemoryStore

from loopscope.compat import task_writes
from loopscope.compat.patches import ability
from loopscope.model.channels import RESUME
from loopscope.runtime.instruments.scopes import current_scope


@cache
def listen() -> None:
    def hear(writes: list[task_writes.Write]) -> None:
        for channel, value in writes:
            if channel != RESUME:  # a served tool asks its questions again
                note("wrote", [channel, value])

    with ability("What a tool writes to the state besides its result is not recorded."):
        task_writes.hear_of_writes(hear)


def note(kind: str, contents: Any) -> None:
    """For each tool that this code runs in, up to its task."""
    scope = current_scope()
    for tool in [one for one in scope.within_its_task() if one.tool] if scope else ():
        with suppress(Exception):  # a fault in recording must not fail the tool
            tool.effects.append({kind: tool.recorder.values.written(contents, tool.note_unrecorded)})


def note_stored(store: Any, namespace: Any, key: str, value: Any) -> None:
    with suppress(RuntimeError, KeyError):  # a thread of the tool's own does not have its config
        if store is get_store():
            note("stored", [list(namespace), key, value])


def have_again(effects: list[dict[str, Any]]) -> None:
    for effect in effects:
        if "wrote" in effect:
            task_writes.write([tuple(effect["wrote"])])
        elif "stored" in effect:
            write_in_memory(get_store(), *effect["stored"])
            note("stored", effect["stored"])
        else:
            get_stream_writer()(effect["streamed"])


def write_in_memory(store: Any, namespace: Any, key: str, value: Any) -> None:
    """For a write that is served. Any other store is real, and is left alone."""
    if isinstance(store, InMemoryStore):
        batch: Any = InMemoryStore.batch
        batch.__wrapped__(store, [PutOp(tuple(namespace), key, value, index=False)])  # with no span
