"""Tells the host what one graph or subgraph of a program does, as a held stream and its saver would."""

import asyncio
import itertools
import json
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps
from typing import Any, TypeVar

from langgraph.errors import GraphBubbleUp

from loopscope.compat.encryption import encrypts
from loopscope.compat.loops import LoopView, Wait, Writes
from loopscope.files.event_loops import is_on_a_loop
from loopscope.model import events
from loopscope.model.channels import START
from loopscope.model.program_messages import (
    LOCK_IS_HELD,
    BlocksALoop,
    CallBegan,
    CallIsLoading,
    CheckpointLoaded,
    SubgraphBegan,
)
from loopscope.model.shape import linked
from loopscope.model.storage import Address, PutCheckpoint, PutWrites, StoredWrite
from loopscope.privacy.keys import KEYS
from loopscope.runtime.attach.graphs import key_of
from loopscope.runtime.attach.invocation import Ending, Invocation
from loopscope.runtime.instruments import middleware
from loopscope.runtime.instruments.failures import NotedError
from loopscope.runtime.instruments.known_keys import may_hold_a_key, without_keys
from loopscope.runtime.instruments.scopes import note_a_graph_here
from loopscope.runtime.instruments.taps import CustomWriter
from loopscope.runtime.instruments.turns import Streamed, begin_turn
from loopscope.runtime.stream.prepare import out_of_steps
from loopscope.runtime.stream.saver import question_in
from loopscope.values.settings import stored_settings

T = TypeVar("T")
_UNWOUND = partial(events.StreamEnded, unwound=True)
_LOCKS = (asyncio.Lock, type(threading.Lock()))
_latches = itertools.count(1)
# These begin the names in a config that are not the user's.
_LIBRARY_KEYS = ("__", "checkpoint_", "thread_id", "ls_", "lc_")


def _harmless(method: Callable[..., T]) -> Callable[..., T | None]:
    """A fault in recording ends the recording, and never the program's call."""

    @wraps(method)
    def guarded(observer: "GraphObserver", /, *given: Any, **named: Any) -> T | None:
        try:
            return method(observer, *given, **named)
        except Exception as error:
            observer.call.fail(error)
            return None

    return guarded


class GraphObserver:
    """Owns where one loop has got to. It is a `loops.Observer`, and is called on the program's threads."""

    def __init__(self, call: Invocation, view: LoopView, *, is_root: bool) -> None:
        self.call = call
        self._view = view
        self._is_root = is_root
        self._has_begun = not is_root
        self._last: str | None = None  # its newest checkpoint
        self._seen = ""  # the id that the loop had when it was last looked at
        self._has_asked = False  # a task of that checkpoint waits for an answer
        self._latch: int | None = None
        self._entered = time.time()
        name = view.config.get("metadata", {}).get("lc_agent_name")
        self._named = {"lc_agent_name": name} if isinstance(name, str) else {}
        view.listen(call.recorder, CustomWriter.around)
        self._key = call.graph.key if is_root else key_of(view.graph)
        call.entered(self._key)
        call.values.untracked.update(view.untracked)
        middleware.follow(view.graph)
        self._streamed = Streamed(call.values) if is_root and view.listen_to_stream(self.streamed) else None

    @_harmless
    def streamed(self, chunk: Any) -> None:
        if self._streamed and self.call.is_recorded:
            self._streamed.add(*chunk)

    @_harmless
    def before_entering(self) -> Wait:
        if self._is_root:
            self.call.recorder.notebooks.begin()
        if self._is_root and self._view.saver and self._thread_id is not None:
            saver, began = self._view.saver, (self.call.graph.number, self._entered, self._thread_id)
            self.call.send(CallIsLoading(*began, type(saver).__name__, encrypts(saver), _is_locked(saver)))
        return None if self.call.policy_is_known.done() else self.call.policy_is_known

    @property
    def _thread_id(self) -> str | None:
        place = self._view.config["configurable"]
        return without_keys(str(place["thread_id"])) if place.get("thread_id") is not None else None

    @_harmless
    def loaded(self) -> None:
        view, self._seen = self._view, self._view.checkpoint_id
        self._last = view.checkpoint_id if "source" in view.metadata else None
        self._begin()
        if not self._is_root:
            note_a_graph_here()
            _settings(view)  # its node may have given it keys of its own
            self.call.send(SubgraphBegan(view.namespace, self._key))
        if not view.is_async and is_on_a_loop():
            self.call.send(BlocksALoop())
        if self._last:
            by_task = defaultdict(list)
            for task_id, channel, value in view.loaded_writes():
                by_task[task_id].append((channel, value))
            put = self._checkpoint(view.loaded_parent)
            writes = [self._writes(task_id, own) for task_id, own in by_task.items()]
            self.call.send(CheckpointLoaded(put, writes))

    def _begin(self) -> None:
        if self._has_begun:
            return
        self._has_begun, view = True, self._view
        self.call.begin()
        settings = _settings(view)  # first, since it learns their keys
        known = (self.call.graph.number, self._entered, self._thread_id, self._last)
        self.call.send(
            CallBegan(*known, *settings, self.call.is_held, view.loaded_parent, encrypts(view.saver))
        )
        self.call.send(events.HasKeys(KEYS.variable_names()))
        if self.call.is_recorded:
            fields: dict[str, Any] = {"started": self._entered}
            # The host knows whether the thread id has come before, perhaps to another process.
            has_no_saver = view.saver is None and view.graph.checkpointer is None
            fields["forgets"] = has_no_saver and self._thread_id is not None
            if view.saver and not self._seen:
                cause = LOCK_IS_HELD * _is_locked(view.saver)
                fields["note"] = f"never got its thread from {type(view.saver).__name__}{cause}"
            begin_turn(
                self.call.recorder.spans,
                view.graph,
                view.input,
                view.saver,
                self._thread_id,
                self._last,
                **fields,
            )

    @_harmless
    def checkpointed(self) -> None:
        if self.call.is_recorded and self._view.checkpoint_id != self._seen:  # durability="exit" repeats one
            put = self._checkpoint(self._last)
            self._last, self._seen, self._has_asked = put.id, put.id, False
            self.call.send(put)

    def _checkpoint(self, parent: str | None) -> PutCheckpoint:
        view, checkpoint = self._view, self._view.checkpoint()
        if self._is_root:
            self.call.root_steps.add(view.checkpoint_id)
        if set(map(type, checkpoint["channel_versions"].values())) - {str}:
            checkpoint["channel_versions"] = _as_text(checkpoint["channel_versions"])
            checkpoint["versions_seen"] = {
                node: _as_text(seen) for node, seen in checkpoint["versions_seen"].items()
            }
        metadata = {**view.metadata, **self._named}
        blob = self.call.values.splitter.checkpoint(self.call.values.packer.checkpoint(checkpoint))
        return PutCheckpoint(Address("", view.namespace, parent), view.checkpoint_id, blob, metadata)

    @_harmless
    def wrote(self, task_id: str, writes: Writes, *more: Any, **options: Any) -> None:
        if self.call.is_recorded and self._last and writes:
            if question := question_in(self._last, task_id, writes):
                self._has_asked = True
                if may_hold_a_key(question.value):
                    question = replace(question, value=json.dumps(without_keys(json.loads(question.value))))
                self.call.send(question)
            self.call.send(self._writes(task_id, self._view.stored(writes)))

    def _writes(self, task_id: str, writes: Writes) -> PutWrites:
        splitter, packer = self.call.values.splitter, self.call.values.packer
        stored = [StoredWrite(task_id, channel, splitter.value(packer.blob(one))) for channel, one in writes]
        address = Address("", self._view.namespace, self._last)
        return PutWrites(address, task_id, self._view.path_of(task_id), stored)

    @_harmless
    def before_tasks(self) -> Wait:
        """A graph does not wait before it takes its input in."""
        if not self.call.is_recorded:
            return None
        view, latch = self._view, next(_latches)
        self._latch, (ids, nodes) = latch, view.tasks()
        if self._is_root:
            self.call.recorder.notebooks.at_checkpoint(view.checkpoint_id)
        self.call.send(
            events.Announced(latch, view.namespace, view.checkpoint_id, nodes, ids, (), math.inf, None)
        )
        if nodes == (START,) or (self._is_root and not nodes):
            return None
        return self.call.wait_at(latch, holds_a_thread=not view.is_async)

    @_harmless
    def leaving(self, error: BaseException | None) -> Wait:
        """A subgraph waits once more, to show what it returns."""
        if self._is_root and error and not isinstance(error, Exception):
            self.call.give_up()
        return self.before_tasks() if error is None and self._view.is_done else None

    @_harmless
    def left(self, error: BaseException | None) -> None:
        ending: Ending | None = _UNWOUND if self._is_root else None
        try:
            if self._is_root:
                self._begin()
                self.call.recorder.notebooks.end()
                self._note_result(error)
                ending = self._ending(error)
            elif self._latch:
                self.call.send(events.SubgraphEnded(self._latch))
        except Exception as fault:  # first, while the call can still say so
            self.call.fail(fault)
        self.call.left(ending)

    def _note_result(self, error: BaseException | None) -> None:
        if not self.call.is_recorded:
            return
        for chunk in self._view.unread_chunks() if self._streamed and error is None else ():
            self.streamed(chunk)  # its caller is about to read them
        streamed, self._streamed = self._streamed and self._streamed.entries(), None
        self.call.recorder.spans.note_result({"state": self._view.output, "streamed": streamed})

    def _ending(self, error: BaseException | None) -> Ending:
        if error is None and self._view.is_out_of_steps:  # LangGraph raises this once the loop is left
            error = out_of_steps(self._view.config["recursion_limit"])
        if isinstance(error, GeneratorExit | asyncio.CancelledError | GraphBubbleUp):
            # A streamed response often returns as soon as it has passed a question on.
            return events.StreamEnded if self._has_asked else _UNWOUND
        if error is None or not self.call.is_recorded:
            return events.StreamEnded
        noted, graph = NotedError(error), self.call.graph
        return lambda: events.StreamEnded(failure=noted.failure(linked(graph.shapes), stepped=False))


def _is_locked(saver: Any) -> bool:
    """LangGraph's SQL savers hold their lock from the first row of `list` until its last is read."""
    lock = getattr(saver, "__dict__", {}).get("lock")
    return isinstance(lock, _LOCKS) and lock.locked()


def _settings(view: LoopView) -> tuple[Any, list[str]]:
    try:
        config = dict(view.config)
        for part in ("configurable", "metadata"):
            entries = (config.get(part) or {}).items()
            config[part] = {name: value for name, value in entries if not str(name).startswith(_LIBRARY_KEYS)}
        return stored_settings({name: part for name, part in config.items() if part}, view.context)
    except Exception:  # a mapping of the program's has raised
        return stored_settings({}, None)[0], ["its config", "its context"]


def _as_text(versions: dict[str, Any]) -> dict[str, str]:
    """As the SQL savers have them, so that a copy of the run can go on. Without a saver they are numbers."""
    return {key: one if isinstance(one, str) else f"{int(one):032}.0" for key, one in versions.items()}
