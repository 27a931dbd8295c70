"""Records and serves each use of a store, of embeddings, of a retriever and of a model's token counter."""

import inspect
import json
import sys
from contextlib import suppress
from functools import partial, wraps
from hashlib import sha256
from types import FrameType
from typing import Any

from langchain_core.embeddings import Embeddings
from langchain_core.language_models import BaseLanguageModel
from langchain_core.messages import BaseMessage
from langchain_core.retrievers import BaseRetriever
from langgraph.store.base import BaseStore, PutOp
from langgraph.store.memory import InMemoryStore

from loopscope.compat.patches import ability
from loopscope.model.readings import TOKENS
from loopscope.runtime.instruments import effects
from loopscope.runtime.instruments.requests import kept_settings, model_name
from loopscope.runtime.instruments.scopes import current_scope
from loopscope.runtime.outside.calls import OutsideCall, place_of_a_call
from loopscope.runtime.outside.readings import reading
from loopscope.values.exact import is_data
from loopscope.values.http import MOST_BYTES
from loopscope.values.vectors import packed_vectors, vectors_from

_LONGEST_SETTING = 1000  # characters. More is a retriever's contents


class _Family:
    """What is particular to the spans of one kind."""

    kind: str

    def name(self, subject: Any, method: str, arguments: dict[str, Any]) -> str:
        return method

    def asked(self, subject: Any, arguments: dict[str, Any]) -> dict[str, Any]:
        return arguments

    def kept(self, call: OutsideCall, result: Any) -> Any:
        return result

    def served(self, kept: Any) -> Any:
        return kept

    def done(self, call: OutsideCall, subject: Any, method: str, arguments: dict[str, Any]) -> None:
        """It has succeeded, or was served."""


class _Stores(_Family):
    kind = "store"

    def done(self, call: OutsideCall, subject: Any, method: str, arguments: dict[str, Any]) -> None:
        if method == "batch":
            writes = [(one.namespace, one.key, one.value) for one in arguments["ops"] if type(one) is PutOp]
        else:
            is_a_write = method in ("put", "delete")
            writes = (
                [(arguments["namespace"], arguments["key"], arguments.get("value"))] if is_a_write else []
            )
        for write in writes:
            effects.note_stored(subject, *write)
            if call.known:
                effects.write_in_memory(subject, *write)


class _Embeddings(_Family):
    kind = "embedding"

    def name(self, subject: Any, method: str, arguments: dict[str, Any]) -> str:
        return model_name(subject)

    def asked(self, subject: Any, arguments: dict[str, Any]) -> dict[str, Any]:
        return arguments | kept_settings({"dimensions": getattr(subject, "__dict__", {}).get("dimensions")})

    def kept(self, call: OutsideCall, result: Any) -> Any:
        """The numbers take much room, so they are kept only where a replay may be asked for them."""
        kept = packed_vectors(result, most_bytes=0 if call.span.is_inner else MOST_BYTES)
        if kept["vectors"] and "numbers" not in kept:
            call.note_unrecorded(f"more than {MOST_BYTES // 10**6} MB of vectors")
        return kept

    def served(self, kept: Any) -> Any:
        return vectors_from(kept)


class _Retrievers(_Family):
    kind = "retriever"

    def name(self, subject: Any, method: str, arguments: dict[str, Any]) -> str:
        scope, run = current_scope(), getattr(arguments.get("run_manager"), "run_id", None)
        return str((scope and scope.recorder.retriever_names.get(run)) or subject.get_name())

    def asked(self, subject: Any, arguments: dict[str, Any]) -> dict[str, Any]:
        asked = {name: one for name, one in arguments.items() if name != "run_manager"}
        return asked | ({"settings": settings} if (settings := self._settings(subject)) else {})

    def _settings(self, retriever: BaseRetriever) -> dict[str, Any]:
        """Such as how many documents it finds. A change to one is a change to the request."""
        settings: dict[str, Any] = {}
        for name, value in vars(retriever).items():
            inner = value if type(value) is list else [value]
            if inner and all(isinstance(one, BaseRetriever) for one in inner):
                settings[name] = list(map(self._settings, inner))
            elif name not in ("name", "tags", "metadata") and _is_small(value):
                settings |= kept_settings({name: value})
        return settings


def _is_small(value: Any) -> bool:
    with suppress(TypeError, ValueError):
        is_long = isinstance(value, list | dict) and len(value) > 50
        return not is_long and len(json.dumps(value)) <= _LONGEST_SETTING
    return False


def listen() -> None:
    stores = ("get", "search", "put", "delete", "list_namespaces", "batch")
    for base, family, methods in (
        (BaseStore, _Stores(), stores),
        (Embeddings, _Embeddings(), ("embed_documents", "embed_query")),
        (BaseRetriever, _Retrievers(), ("_get_relevant_documents",)),
    ):
        with ability(f"Spans of the kind {family.kind} are not recorded."):
            wrappers = {method: partial(_with_a_span, method, family) for method in methods}
            twins = {f"_a{name[1:]}" if name[0] == "_" else f"a{name}": one for name, one in wrappers.items()}
            _follow(base, wrappers | twins)
    with ability("Token counts are not recorded, so a replay counts again."):
        _follow(
            BaseLanguageModel, dict.fromkeys(["get_num_tokens", "get_num_tokens_from_messages"], _counting)
        )


def _follow(base: Any, wrappers: dict[str, Any]) -> None:
    """Wraps these methods in each subclass, also in those that are made later."""

    def wrap(kind: Any) -> None:
        for name, wrapper in wrappers.items():
            function = vars(kind).get(name)
            is_concrete = inspect.isfunction(function) and not hasattr(function, "__isabstractmethod__")
            if is_concrete and not hasattr(function, "is_followed_by_loopscope"):
                followed = wraps(function)(wrapper(function))
                followed.is_followed_by_loopscope = True  # type: ignore[attr-defined]
                setattr(kind, name, followed)
        for subclass in type.__subclasses__(kind):
            wrap(subclass)

    def made(kind: type, /, **options: Any) -> None:
        (own.__get__(None, kind) if own else super(base, kind).__init_subclass__)(**options)
        wrap(kind)

    own = vars(base).get("__init_subclass__")
    wrap(base)
    base.__init_subclass__ = classmethod(made)


def _with_a_span(method: str, family: _Family, function: Any) -> Any:
    def begin(caller: FrameType, subject: Any, given: Any, named: Any) -> tuple[OutsideCall, Any] | None:
        """One method often calls another of the same object, which is no further use of it."""
        scope, is_inner = place_of_a_call(caller)
        if scope is None or any(around.subject is subject for around in scope.within_its_task()):
            return None
        try:
            arguments = dict(
                list(inspect.signature(function).bind(subject, *given, **named).arguments.items())[1:]
            )
        except TypeError:  # the method itself says what is wrong with them
            return None
        fields = {"kind": family.kind, "name": family.name(subject, method, arguments), "is_inner": is_inner}
        asked = family.asked(subject, {name: one for name, one in arguments.items() if _is_asked(one)})
        call = OutsideCall(scope, subject, asked, is_in_memory=isinstance(subject, InMemoryStore), **fields)
        return call, arguments

    def finish(call: OutsideCall, subject: Any, arguments: Any, result: Any) -> None:
        kept = result
        with suppress(Exception):  # a fault in recording must not fail the call
            family.done(call, subject, method, arguments)
            kept = family.kept(call, result)
        if call.known:  # so that it is shown as the recorded one was
            kept = call.known.get()
        call.end(kept)

    def sync(subject: Any, /, *given: Any, **named: Any) -> Any:
        if (begun := begin(sys._getframe(1), subject, given, named)) is None:
            return function(subject, *given, **named)
        call, arguments = begun
        with call:
            result = family.served(call.known.get()) if call.known else function(subject, *given, **named)
            finish(call, subject, arguments, result)
        return result

    async def in_a_coroutine(subject: Any, /, *given: Any, **named: Any) -> Any:
        if (begun := begin(sys._getframe(1), subject, given, named)) is None:
            return await function(subject, *given, **named)
        call, arguments = begun
        with call:
            if call.known:
                result = family.served(await call.known.aget())
            else:
                result = await function(subject, *given, **named)
            finish(call, subject, arguments, result)
        return result

    return in_a_coroutine if inspect.iscoroutinefunction(function) else sync


def _is_asked(argument: Any) -> bool:
    """Not LangGraph's mark for an argument that was left out."""
    return type(argument).__name__ != "NotProvided"


def _counting(function: Any) -> Any:
    """Some providers count with a request, and others download their tokenizer."""

    def count(model: Any, /, *given: Any, **named: Any) -> Any:
        real, scope = partial(function, model, *given, **named), current_scope()
        if scope is None or scope.is_in_a_call:
            return real()

        def really() -> Any:
            inside, outcomes = scope.enter(None), scope.recorder.outcomes
            inside.online = bool(outcomes and outcomes.may_count_tokens(scope))
            try:
                return real()
            finally:
                inside.end()

        counted = json.dumps([model_name(model), given, named], default=_counted_part)
        return reading(f"{TOKENS} of {sha256(counted.encode()).hexdigest()[:12]}", sys._getframe(1), really)

    return count


def _counted_part(value: Any) -> Any:
    if isinstance(value, BaseMessage):
        return [value.type, value.content, value.name, getattr(value, "tool_calls", None)]
    return repr(value) if is_data(value) else getattr(value, "name", type(value).__name__)
