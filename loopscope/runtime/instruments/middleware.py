"""Gives a span to each middleware that wraps a model call or a tool call, with what it changed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from inspect import isawaitable
from typing import Any
from weakref import WeakSet

from langgraph.pregel import Pregel
from ormsgpack import Ext

from loopscope.compat.middleware import hear_of_invocations, wrap_middleware
from loopscope.compat.patches import ability
from loopscope.runtime.instruments.messages import equal
from loopscope.runtime.instruments.requests import kept_settings, model_fields, model_name, with_stand_ins
from loopscope.runtime.instruments.spans import Spans, current_spans
from loopscope.values.tree import ref_of

_OFF = "Middleware that wraps a model or a tool gets no span."
_followed: WeakSet[Pregel] = WeakSet()


@cache
def listen() -> None:
    """For subgraphs, which a node or a tool may get from anywhere."""
    with ability(_OFF):
        hear_of_invocations(lambda graph: follow(graph) if current_spans() else None)


def follow(graph: Pregel) -> None:
    """Outside a recorded stream, the hooks then work as before."""
    if graph not in _followed:
        _followed.add(graph)
        with ability(_OFF):
            wrap_middleware(graph, _with_a_span)


def _with_a_span(hook: Any, name: str, is_async: bool) -> Any:
    def call(request: Any, handler: Any) -> Any:
        if (passage := _Passage.of(name, request)) is None:
            return hook(request, handler)
        with passage.noting_a_failure():
            return passage.returned(hook(request, passage.around(handler)))

    async def acall(request: Any, handler: Any) -> Any:
        if (passage := _Passage.of(name, request)) is None:
            return await hook(request, handler)
        with passage.noting_a_failure():
            return passage.returned(await hook(request, passage.around_async(handler)))

    return wraps(hook)(acall if is_async else call)


class _Passage:
    """Owns what goes through one middleware. Each part is split as it passes, so a change in place shows."""

    def __init__(self, spans: Spans, name: str, request: Any) -> None:
        self._spans = spans
        self._given = self._links(_parts_of_request(request))
        self._model = getattr(request, "model", None)
        self._model_fields = model_fields(self._model)
        self._inside = spans.enter("middleware", name, self._given)
        self._passed_on: list[dict[str, Ext]] = []  # the parts that it changed, for each call of its handler
        self._received: dict[str, Ext] | None = None

    @classmethod
    def of(cls, name: str, request: Any) -> "_Passage | None":
        with suppress(Exception):  # a fault in recording must not fail the call
            if spans := current_spans():
                return cls(spans, name, request)
        return None

    def around(self, handler: Any) -> Any:
        def handle(request: Any) -> Any:
            self._pass_on(request)
            reply = handler(request)
            return reply if isawaitable(reply) else self._receive(reply)

        return handle

    def around_async(self, handler: Any) -> Any:
        async def handle(request: Any) -> Any:
            self._pass_on(request)
            return self._receive(await handler(request))

        return handle

    @contextmanager
    def noting_a_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._end(None, error)
            raise

    def returned(self, reply: Any) -> Any:
        self._end(self._links(_parts_of_reply(reply)), None)
        return reply

    def _pass_on(self, request: Any) -> None:
        with suppress(Exception):  # the handler says what is wrong with it
            self._received = None
            parts = _parts_of_request(request)
            if other := self._other_fields_of(getattr(request, "model", None)):
                parts["model"] = {"name": parts["model"], **other}
            self._passed_on.append(_changed(self._given, self._links(parts)))

    def _other_fields_of(self, model: Any) -> dict[str, Any]:
        """A model of the same name may have another temperature, say."""
        if self._passed_on and model is self._model:  # it may keep count of its own calls
            return {}
        before, after = self._model_fields, model_fields(model)
        other = kept_settings({name: one for name, one in after.items() if one is not before.get(name)})
        return {name: one for name, one in other.items() if not equal(one, before.get(name))}

    def _receive(self, reply: Any) -> Any:
        self._received = self._links(_parts_of_reply(reply))
        return reply

    def _end(self, returned: dict[str, Ext] | None, error: BaseException | None) -> None:
        changed = list(dict.fromkeys(name for one in self._passed_on for name in one))
        output: dict[str, Any] = {"changed": changed, "passed_on": self._passed_on, "returned": returned}
        if (
            returned
            and self._received
            and (_changed(self._received, returned) or _changed(returned, self._received))
        ):
            output |= {"changed": [*changed, "reply"], "received": self._received}
        calls = len(self._passed_on)
        notes = {
            f"changed {', '.join(output['changed'])}": output["changed"],
            "answered by itself": returned and not calls,
            f"tried {calls} times": calls > 1,
            "caught an error": returned and calls and self._received is None,
        }
        self._spans.leave(self._inside, output, error, note="; ".join(note for note in notes if notes[note]))

    def _links(self, parts: dict[str, Any]) -> dict[str, Ext]:
        return {name: self._spans.values.link(part) for name, part in parts.items()}


def _changed(before: dict[str, Ext], after: dict[str, Ext]) -> dict[str, Ext]:
    return {
        name: one for name, one in after.items() if name not in before or ref_of(before[name]) != ref_of(one)
    }


def _parts_of_request(request: Any) -> dict[str, Any]:
    if hasattr(request, "tool_call"):
        return {"tool_call": request.tool_call, "tool": getattr(request.tool, "name", None)}
    system = getattr(request, "system_message", None)  # older releases have only its text
    schema = getattr(request.response_format, "schema", request.response_format)
    return {
        "model": model_name(request.model),
        "system_prompt": request.system_prompt if system is None else system.content,
        "messages": request.messages,
        "tools": [one if isinstance(one, dict) else [one.name, one.description] for one in request.tools],
        "tool_choice": request.tool_choice,
        "response_format": getattr(schema, "__name__", schema),
        "model_settings": with_stand_ins(request.model_settings or {}),
    }


def _parts_of_reply(reply: Any) -> dict[str, Any]:
    """A model's comes as a message, as a response, or as that with a Command."""
    response = getattr(reply, "model_response", reply)
    parts = {
        "result": getattr(response, "result", None) or [response],
        "structured_response": getattr(response, "structured_response", None),
        "command": getattr(reply, "command", None),
    }
    return {name: part for name, part in parts.items() if part is not None}
