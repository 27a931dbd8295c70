"""The places at which LangChain hands a call to a real model or tool.

The model or tool is swapped for a copy of itself that has other methods there. So all that is around those
methods still runs: callbacks, the checking of a tool's arguments, and the handling of its errors.
"""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import wraps
from typing import Any, Protocol
from uuid import UUID

from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import (
    ChatGeneration,
    ChatGenerationChunk,
    ChatResult,
    Generation,
    GenerationChunk,
    LLMResult,
)
from langchain_core.tools import BaseTool

from loopscope.compat.chat_models import ORIGINAL
from loopscope.model.outcomes import STREAMED

_MODEL_ENTRIES = ("generate", "agenerate", "stream", "astream")
_ENTRIES = {
    BaseChatModel: (*_MODEL_ENTRIES, "_chat_model_stream_v3", "_achat_model_stream_v3"),
    BaseLLM: _MODEL_ENTRIES,
    BaseTool: ("run", "arun"),
}


class Known(Protocol):
    """The outcome of a call that is not made. Each method gives its result, or raises its error."""

    def get(self) -> Any: ...
    async def aget(self) -> Any: ...

    def chunks(self) -> list[AIMessageChunk] | None:
        """Of a model's reply, or of the part that came before its error. None unless they were recorded."""


class Outcomes(Protocol):
    def of(self, run_id: UUID | None, arguments: Sequence[Any] = ()) -> Known | None:
        """None if the call is to be made. Without an id, it is the call that has just begun here."""

    def making(self) -> AbstractContextManager[None]:
        """Lasts while a real model is called."""


def intercept(find: Callable[[], Outcomes | None]) -> None:
    """`find` gives None wherever calls are to be made as usual."""
    for kind, names in _ENTRIES.items():
        for name in filter(vars(kind).__contains__, names):
            setattr(kind, name, _on_a_copy(getattr(kind, name), find))


def _on_a_copy(method: Any, find: Callable[[], Outcomes | None]) -> Any:
    @wraps(method)
    def swapped(original: Any, /, *given: Any, **named: Any) -> Any:
        outcomes = None if ORIGINAL in vars(original) else find()
        return method(_copy(original, outcomes) if outcomes else original, *given, **named)

    return swapped


def _copy(original: Any, outcomes: Outcomes) -> Any:
    getattr(original, "_serialized", None)  # slow, and cached on whichever object is asked first
    copy = original.model_copy()
    vars(copy)[ORIGINAL] = original
    if isinstance(original, BaseTool):
        _serve_a_tool(original, vars(copy), outcomes)
    elif isinstance(original, BaseLLM):
        vars(copy).update(_text_methods(original, copy, outcomes), cache=False)
    else:
        vars(copy).update(_chat_methods(original, outcomes), rate_limiter=None)
    return copy


def _serve_a_tool(tool: BaseTool, copy: dict[str, Any], outcomes: Outcomes) -> None:
    def check_arguments(*given: Any, **named: Any) -> Any:
        arguments = tool._to_args_and_kwargs(*given, **named)
        if (known := outcomes.of(None, [*arguments[0], *arguments[1].values()])) is None:
            copy.update(_run=tool._run, _arun=tool._arun)  # a tool may keep state of its own
            return arguments
        copy.update(_run=known.get, _arun=known.aget, response_format="content")
        return (), {}

    copy["_to_args_and_kwargs"] = check_arguments


def _chat_methods(model: BaseChatModel, outcomes: Outcomes) -> dict[str, Any]:
    def generate(*given: Any, **named: Any) -> ChatResult:
        if known := outcomes.of((manager := named["run_manager"]).run_id):
            for chunk in _tokens(model, known, async_api=False, **named):
                manager.on_llm_new_token(chunk.message.content, chunk=chunk)
            generations = [ChatGeneration(message=known.get())]
            if hasattr(model, "_replay_v2_events_for_cache_hit"):
                model._replay_v2_events_for_cache_hit(generations, run_manager=manager)
            return ChatResult(generations=generations)
        with outcomes.making():
            return model._generate_with_cache(*given, **named)

    async def agenerate(*given: Any, **named: Any) -> ChatResult:
        if known := outcomes.of((manager := named["run_manager"]).run_id):
            for chunk in _tokens(model, known, async_api=True, **named):
                await manager.on_llm_new_token(chunk.message.content, chunk=chunk)
            generations = [ChatGeneration(message=await known.aget())]
            if hasattr(model, "_areplay_v2_events_for_cache_hit"):
                await model._areplay_v2_events_for_cache_hit(generations, run_manager=manager)
            return ChatResult(generations=generations)
        with outcomes.making():
            return await model._agenerate_with_cache(*given, **named)

    return {
        "_generate_with_cache": generate,
        "_agenerate_with_cache": agenerate,
        **_streams(model, outcomes, lambda chunk: ChatGenerationChunk(message=chunk)),
        # Without these, protocol events are made from `_stream`.
        "_stream_chat_model_events": None,
        "_astream_chat_model_events": None,
        "_requires_finish_signal": lambda: False,
    }


def _tokens(model: BaseChatModel, known: Known, **call: Any) -> list[ChatGenerationChunk]:
    """What the callbacks of a call hear before its reply."""
    has_tokens = known.chunks() is not None or model._should_stream(**call)
    return [ChatGenerationChunk(message=chunk) for chunk in _chunks(known)] if has_tokens else []


def _text_methods(model: BaseLLM, copy: BaseLLM, outcomes: Outcomes) -> dict[str, Any]:
    """LangChain names only the first call of a batch to `_generate`, so they are taken in order.

    Async calls each begin in a coroutine of their own, so their ids are noted on the way there.
    """
    run_ids: list[UUID] = []

    async def note_ids(prompts: list[str], stop: Any, run_managers: Any, **named: Any) -> LLMResult:
        run_ids[:] = [manager.run_id for manager in run_managers]
        return await type(copy)._agenerate_helper(copy, prompts, stop, run_managers, **named)

    def generate(prompts: list[str], stop: Any = None, run_manager: Any = None, **named: Any) -> LLMResult:
        generations = []
        for prompt in prompts:
            if known := outcomes.of(None):
                generations.append([Generation(text=known.get().text)])
            else:
                with outcomes.making():
                    generations += model._generate([prompt], stop, **named).generations
        return LLMResult(generations=generations)

    async def agenerate(
        prompts: list[str], stop: Any = None, run_manager: Any = None, **named: Any
    ) -> LLMResult:
        generations = []
        for prompt, run_id in zip(prompts, list(run_ids), strict=True):
            if known := outcomes.of(run_id):
                generations.append([Generation(text=(await known.aget()).text)])
            else:
                with outcomes.making():
                    generations += (await model._agenerate([prompt], stop, **named)).generations
        return LLMResult(generations=generations)

    streams = _streams(model, outcomes, lambda chunk: GenerationChunk(text=chunk.text))
    return {"_generate": generate, "_agenerate": agenerate, "_agenerate_helper": note_ids, **streams}


def _streams(model: Any, outcomes: Outcomes, wrapped: Callable[[AIMessageChunk], Any]) -> dict[str, Any]:
    """A real model is called only while it is asked for a chunk. Between two, the node's own code runs."""

    def stream(*given: Any, **named: Any) -> Iterator[Any]:
        if known := outcomes.of(None):
            yield from map(wrapped, _chunks(known))
            known.get()  # for its error
            return
        with outcomes.making():
            chunks = iter(model._stream(*given, **named))
        try:
            while True:
                with outcomes.making():
                    chunk = next(chunks, None)
                if chunk is None:
                    return
                yield chunk
        finally:
            if isinstance(chunks, Generator):
                with outcomes.making():
                    chunks.close()

    async def astream(*given: Any, **named: Any) -> AsyncIterator[Any]:
        if known := outcomes.of(None):
            for part in _chunks(known):
                yield wrapped(part)
            await known.aget()
            return
        with outcomes.making():
            chunks = aiter(model._astream(*given, **named))
        try:
            while True:
                with outcomes.making():
                    chunk = await anext(chunks, None)
                if chunk is None:
                    return
                yield chunk
        finally:
            if isinstance(chunks, AsyncGenerator):
                with outcomes.making():
                    await chunks.aclose()

    return {"_stream": stream, "_astream": astream}


def _chunks(known: Known) -> list[AIMessageChunk]:
    """A reply that was not streamed when it was recorded is one chunk."""
    if (recorded := known.chunks()) is not None:
        return recorded
    try:
        return [_as_a_chunk(known.get())]
    except BaseException as error:  # one that was cancelled, too
        return [_as_a_chunk(vars(error)[STREAMED])] if STREAMED in vars(error) else []


def _as_a_chunk(reply: AIMessage) -> AIMessageChunk:
    calls = [
        *({**call, "args": json.dumps(call["args"])} for call in reply.tool_calls),
        *reply.invalid_tool_calls,
    ]
    pieces: Any = [
        {"name": call["name"], "args": call["args"], "id": call["id"], "index": index}
        for index, call in enumerate(calls)
    ]
    fields = {
        name: value for name, value in reply if name not in ("type", "tool_calls", "invalid_tool_calls")
    }
    return AIMessageChunk(**fields, tool_call_chunks=pieces)
