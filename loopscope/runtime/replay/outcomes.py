"""Asks the host for the outcome of each call of a served stream."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessageChunk
from langgraph.errors import GraphInterrupt
from langgraph.types import interrupt

from loopscope.compat.calls import intercept
from loopscope.compat.interrupts import answers_given
from loopscope.files.event_loops import is_on_a_loop
from loopscope.model.listener import Listener
from loopscope.model.outcomes import (
    NOT_MADE,
    STRAY_CALL,
    AskOutcome,
    MakeIt,
    MayReach,
    Outcome,
    Reach,
    Served,
    cut_off,
)
from loopscope.model.spans import Servable, ToolSpan
from loopscope.runtime.instruments import effects, interrupts
from loopscope.runtime.instruments.calls import OpenCall
from loopscope.runtime.instruments.recorder import Recorder
from loopscope.runtime.instruments.scopes import Scope, current_scope
from loopscope.runtime.outside import hooks
from loopscope.runtime.outside.callers import is_a_trial
from loopscope.runtime.outside.calls import OutsideCall
from loopscope.runtime.outside.unrecordable import Offline, guards
from loopscope.runtime.replay.errors import error_from
from loopscope.runtime.replay.ids import restore_ids
from loopscope.values.chunks import chunks_from
from loopscope.values.exact import from_text
from loopscope.values.objects import built
from loopscope.values.results import result_from, with_its_types

_CANCELLED_WITHIN = 60.0  # seconds
_open: list["StreamOutcomes | NoCalls"] = []
_no_calls: ContextVar["NoCalls | None"] = ContextVar("loopscope_no_calls", default=None)
# interrupt() stores the answers up to its own, so a slower thread would cut off those of a faster one.
_asking = threading.Lock()


@dataclass(frozen=True)
class _Known:
    served: Served
    arguments: Sequence[Any]  # of a tool

    def chunks(self) -> list[AIMessageChunk] | None:
        return None if self.served.chunks is None else chunks_from(built(_value(self.served.chunks)))

    def get(self) -> Any:
        if self.served.wait and not is_on_a_loop():
            time.sleep(self.served.wait)
        if self.served.by_answers:
            self._ask_beside_others()
        else:
            for question in self.served.questions:
                interrupt(built(_value(question)))
        if self.served.effects is not None:
            effects.have_again(with_its_types(_value(self.served.effects)))
        if self.served.raised is not None:
            raise error_from(_value(self.served.raised))
        if self.served.result is None:
            raise RuntimeError("The recording ends at this tool's question, so its result is not known.")
        result = result_from(_value(self.served.result))
        restore_ids(result, self.arguments)
        return result

    def _ask_beside_others(self) -> None:
        """It ends as it did when its task had as many answers, whichever of them are left for it."""
        given = answers_given()
        with _asking, interrupts.served():
            for question in self.served.by_answers[given : given + 1] * (given + 1):
                interrupt(built(_value(question)))
            with suppress(GraphInterrupt):  # a task's answers are stored only as they are taken
                for question in self.served.questions:
                    interrupt(built(_value(question)))

    async def aget(self) -> Any:
        if self.served.wait:
            await asyncio.sleep(self.served.wait)
        try:
            return self.get()
        except asyncio.CancelledError:  # a timeout or a failure beside it did that, and is to do it again
            await asyncio.sleep(_CANCELLED_WITHIN)
            raise TimeoutError(
                "This call was cancelled when it was recorded, so it has no outcome."
            ) from None


def _value(text: str) -> Any:
    return from_text(text, with_classes=True)


class StreamOutcomes:
    """Owns which parts of one stream may use the network, from when it is made until it is closed."""

    def __init__(
        self, recorder: Recorder, host: Listener, unwind: Callable[[str], None], *, offline: bool
    ) -> None:
        """`unwind` ends the run, by raising inside the task that it is given."""
        self.recorder = recorder
        self._host = host
        self._unwind = unwind
        self._offline = offline
        self._is_closed = False
        recorder.outcomes, recorder.notebooks.host = self, host
        _intercept_once()
        _open.append(self)
        if offline:
            guards.append(self._refuses)

    def close(self) -> None:
        self._is_closed, self.recorder.notebooks.host = True, None
        _open.remove(self)
        if self._offline:
            guards.remove(self._refuses)

    def is_over_for(self, scope: Scope) -> bool:
        """The thread of a cancelled task may outlive a replay, and must still run nothing real."""
        return self._is_closed and self._offline and not _is_online(scope)

    def _outcome(self, call: Servable) -> Outcome:
        if self._is_closed:
            return cut_off() if self._offline else MakeIt()
        outcome: Outcome = self._host.serve(AskOutcome(call))
        return outcome

    def covers_this_code(self) -> bool:
        """Code in no scope may be doing a task's work, as an older thread does that takes it from a queue."""
        if scope := current_scope():
            return scope.recorder is self.recorder
        return self._offline and not is_a_trial.get()

    def of(self, run_id: UUID | None, arguments: Sequence[Any] = ()) -> _Known | None:
        call = self.recorder.calls.get(run_id) if run_id else self._newest()
        if call is None:
            if self._offline and self._refuses(STRAY_CALL, "remote"):
                raise Offline("This call is not in the recording: it is not known which task it belongs to.")
            return None
        call.was_asked = True
        outcome = self._outcome(call.so_far())
        if isinstance(outcome, Served):
            call.span = call.span.changed(served=True)
            return _Known(outcome, arguments)
        if not isinstance(outcome, MakeIt):
            call.span = call.span.changed(error=NOT_MADE)
            self._unwind(call.namespace)
        elif isinstance(call.span, ToolSpan) and call.scope and not outcome.offline:
            call.scope.online += 1
        return None

    def of_an_outside_call(self, call: OutsideCall) -> None:
        if _is_online(call.scope):
            return
        outcome = self._outcome(call.span)
        if isinstance(outcome, Served):
            call.span, call.known = call.span.changed(served=True), _Known(outcome, ())
        elif isinstance(outcome, MakeIt):
            call.is_online = not outcome.offline
        else:
            call.span = call.span.changed(error=NOT_MADE)
            self._unwind(call.span.task)

    def is_live(self, scope: Scope) -> bool:
        """A real tool that a fork calls needs the real time, and ids that are new."""
        return not self._offline and _is_online(scope)

    def may_count_tokens(self, scope: Scope) -> bool:
        """With a request to the model's provider."""
        if self._is_closed:
            return not self._offline
        return bool(self._host.serve(MayReach(scope.task, "a token counter", "model")))

    def _newest(self) -> OpenCall | None:
        scope = current_scope()
        waiting = (call for call in list(self.recorder.calls.values()) if not call.was_asked)
        return next((call for call in waiting if call.scope is scope), None)

    @contextmanager
    def making(self) -> Iterator[None]:
        if scope := current_scope():
            scope.online += 1
        try:
            yield
        finally:
            if scope:
                scope.online -= 1

    def _refuses(self, what: str, reach: Reach) -> bool:
        scope = current_scope()
        if not self.covers_this_code() or (scope and _is_online(scope)):
            return False
        return self._is_closed or not self._host.serve(MayReach(scope.task if scope else "", what, reach))


def _is_online(scope: Scope) -> bool:
    return any(around.online for around in scope.chain())


class NoCalls:
    """Refuses each call of a model or a tool, for code that a replay runs outside its streams."""

    def __init__(self) -> None:
        self.were_refused = False
        self._older_threads = set(threading.enumerate())

    def covers_this_code(self) -> bool:
        is_on_its_own_thread = not current_scope() and threading.current_thread() not in self._older_threads
        return _no_calls.get() is self or is_on_its_own_thread

    def refuses(self) -> bool:
        self.were_refused |= (is_covered := self.covers_this_code())
        return is_covered

    def of(self, run_id: UUID | None, arguments: Sequence[Any] = ()) -> None:
        self.were_refused = True
        raise Offline("This call is not in the recording.")

    def making(self) -> AbstractContextManager[None]:
        return nullcontext()


@contextmanager
def making_no_calls() -> Iterator[NoCalls]:
    """Whatever else is real is refused too."""
    _intercept_once()
    hooks.listen()
    before = _no_calls.set(calls := NoCalls())
    _open.insert(0, calls)
    guards.append(guard := lambda what, reach: calls.refuses())
    try:
        yield calls
    finally:
        guards.remove(guard)
        _open.remove(calls)
        _no_calls.reset(before)


@cache
def _intercept_once() -> None:
    intercept(_outcomes_here)


def _outcomes_here() -> "StreamOutcomes | NoCalls | None":
    scope = current_scope()
    own = scope.recorder.outcomes if scope else None  # which may be closed by now
    return next((one for one in list(_open) if one.covers_this_code()), own)
