"""Calls a model once with an edited request. No node and no tool runs, and nothing is recorded."""

import time
from functools import reduce
from operator import add
from typing import Any

from langchain_core.messages import BaseMessage, message_chunk_to_message

from loopscope.model.commands import FoundModel, RecordedCall, Sampled, SampleModel
from loopscope.model.errors import LoopscopeError, summary_of
from loopscope.privacy.policy import hide
from loopscope.runtime import event_loop
from loopscope.runtime.instruments.requests import TOOL_OPTIONS
from loopscope.runtime.loader.graphs import LiveGraph
from loopscope.runtime.loader.user_code import user_code
from loopscope.runtime.outside.callers import is_a_trial
from loopscope.runtime.shapes.reach import is_a
from loopscope.runtime.trials.keys import remember_keys_of
from loopscope.runtime.trials.models import Found, find_model
from loopscope.runtime.trials.providers import at_another_provider, without_own_provider
from loopscope.values.exact import to_text
from loopscope.values.messages import as_message
from loopscope.values.tool_schemas import with_descriptions

_FIELDS = {"model": ("model_name", "model", "model_id"), "temperature": ("temperature",)}
_PERSON = "loopscope.runtime.parts.models", "HumanModel"


def describe_model(call: RecordedCall, graph: LiveGraph) -> FoundModel:
    found = _found(call, graph)
    fields = {name: field for name in _FIELDS if (field := _field(found.model, name))}
    settings = {name: found.options.get(name, getattr(found.model, fields[name])) for name in fields}
    plain = {name: one for name, one in settings.items() if isinstance(one, str | int | float | None)}
    return FoundModel(plain, found.notes)


def sample(command: SampleModel, graph: LiveGraph) -> Sampled:
    found = _edited(_found(command.call, graph), command)
    messages, started = list(map(as_message, command.messages)), time.monotonic()
    before = is_a_trial.set(True)  # a check may be running beside it, which refuses any other call
    try:
        reply = _call(found, messages)
    except (Exception, SystemExit) as error:
        return Sampled(time.monotonic() - started, error=hide(summary_of(error)))
    finally:
        is_a_trial.reset(before)
    fields = to_text({**vars(reply), **(reply.model_extra or {})})
    return Sampled(time.monotonic() - started, fields, note=" ".join(found.notes))


def _found(call: RecordedCall, graph: LiveGraph) -> Found:
    with user_code("Looking for the model"):
        found = find_model(call, graph)
    if is_a(found.model, _PERSON):
        raise LoopscopeError(
            "You are the model here, so there is nothing to call. Change your answer instead."
        )
    remember_keys_of(found.model, found.options)
    return found


def _field(model: Any, setting: str) -> str | None:
    return next((name for name in _FIELDS[setting] if name in type(model).model_fields), None)


def _edited(found: Found, command: SampleModel) -> Found:
    model, options, settings = found.model, dict(found.options), dict(command.settings)
    for name in options.keys() & TOOL_OPTIONS if command.descriptions else ():
        options[name] = with_descriptions(options[name], command.descriptions)
    notes: list[str] = []
    if "model" in settings:
        if other := at_another_provider(settings["model"], model, options):
            model, options, notes = other
            del settings["model"]
        else:
            settings["model"] = without_own_provider(settings["model"])
    for name in settings:
        options.pop(name, None)  # a bound option would win over the model's field
    update = {field: value for name, value in settings.items() if (field := _field(model, name))}
    # A cache would give every sample the same reply. The copy shares the clients, and so the key.
    return Found(model.model_copy(update={**update, "cache": False}), options, found.method, notes)


def _call(found: Found, messages: list[BaseMessage]) -> Any:
    """In the way that the node did: a model may have only a sync or only an async client."""
    model, options = found.model, found.options

    async def in_pieces() -> list[Any]:
        return [chunk async for chunk in model.astream(messages, **options)]

    if found.method == "generate":
        return model.invoke(messages, **options)
    if found.method == "agenerate":
        return event_loop.submit(model.ainvoke(messages, **options)).result()
    is_async = found.method == "astream"
    chunks = event_loop.submit(in_pieces()).result() if is_async else model.stream(messages, **options)
    return message_chunk_to_message(reduce(add, chunks))
