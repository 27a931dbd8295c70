"""Finds the model that a recorded call went to. The user's own object is best: it has their address and key.

Nothing is imported. The only class that is built is that of a chat model which the code has loaded.
"""

import gc
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from langchain_core.utils.function_calling import convert_to_openai_function
from pydantic import BaseModel

from loopscope.compat.chat_models import (
    as_callbacks_hear,
    chat_model_class,
    traced_name,
    with_its_own_methods,
)
from loopscope.model.commands import RecordedCall
from loopscope.model.errors import LoopscopeError, summary_of
from loopscope.privacy.policy import hide
from loopscope.runtime.instruments.requests import TOOL_OPTIONS, request_of
from loopscope.runtime.loader.graphs import LiveGraph
from loopscope.runtime.shapes.reach import reachable
from loopscope.runtime.trials.uses import uses_in
from loopscope.values.exact import from_text, to_text
from loopscope.values.plain import shorten

_CONNECTION = re.compile(r"url|_base$|endpoint|proxy|header|host|region|organization|project")
_RERUN = "Show the step before the call, choose Rerun from here, and try the new call."


@dataclass(frozen=True)
class Found:
    model: Any
    options: dict[str, Any]  # of the call, with its tools
    method: str  # of the model: generate, stream, or the async twin of one
    notes: list[str] = field(default_factory=list)


def find_model(call: RecordedCall, graph: LiveGraph) -> Found:
    if found := _as_it_was_used(call):
        return found
    model, notes = _in_the_code(call, graph) or _built_again(call)
    if "**REDACTED**" in to_text(call.tools):
        notes.append(f"The credentials of a remote tool were not recorded. {_RERUN}")
    return Found(model, _options(call, model), "agenerate" if graph.shape.is_async else "generate", notes)


def _request(model: Any, options: dict[str, Any] | None = None) -> dict[str, Any]:
    """What would be recorded of a call, with its tools."""
    serialized, params = as_callbacks_hear(model, options or {})
    tools = next(filter(None, [params.pop(name, None) for name in TOOL_OPTIONS]), None)
    return dict(from_text(to_text({**request_of([serialized, params]), "tools": tools})))


def _as_it_was_used(call: RecordedCall) -> Found | None:
    used = [Found(use.model(), use.options, use.method) for use in uses_in(call.task)]
    if any(one.model is None for one in used):
        return None
    same = [one for one in used if _request(one.model, one.options) == {**call.request, "tools": call.tools}]
    return same[min(call.earlier, len(same) - 1)] if same else None


def _in_the_code(call: RecordedCall, graph: LiveGraph) -> tuple[Any, list[str]] | None:
    """For a call that another process made. The nearer a model is to the node, the likelier it is."""
    nodes = [graph.graphs[shape].nodes.get(name) for shape, name in call.nodes]
    reached = (_of_its_class(call, reachable([node.bound])) for node in nodes if node)
    near = next(filter(None, reached), [])
    if not call.request["settings"]:
        return _the_only_one(call, near or _of_its_class(call, _reached_by_any_node(graph)))
    if same := [model for model in near if not _differences(call, model)]:
        return same[0], []
    # It may be held by a module, a cache or the context. Its settings say whether it is the one.
    others = sorted(_of_its_class(call, gc.get_objects()), key=lambda model: len(_differences(call, model)))
    if others and not _differences(call, others[0]):
        return others[0], []
    connected = [model for model in others if not any(map(_CONNECTION.search, _differences(call, model)))]
    similar = [model for model in near if any(model is other for other in connected)] or near or connected
    return _with_recorded_settings(call, similar[0]) if similar else None


def _reached_by_any_node(graph: LiveGraph) -> Iterator[Any]:
    return reachable(node.bound for inner in graph.graphs for node in inner.nodes.values())


def _class_name(call: RecordedCall) -> str:
    """Without its module, which is `__main__` when a file is run, and something else when it is loaded."""
    return str(call.request["class"].rpartition(".")[2])


def _of_its_class(call: RecordedCall, objects: Iterable[Any]) -> list[Any]:
    kinds = set(_loaded_classes(call))
    return [with_its_own_methods(one) for one in objects if type(one) in kinds]


def _loaded_classes(call: RecordedCall) -> list[Any]:
    base = chat_model_class()
    return [kind for kind in _subclasses(base) if kind.__name__ == _class_name(call)] if base else []


def _subclasses(kind: Any) -> Iterator[Any]:
    for inner in type.__subclasses__(kind):
        yield inner
        yield from _subclasses(inner)


def _the_only_one(call: RecordedCall, models: list[Any]) -> tuple[Any, list[str]] | None:
    """For a class that does not tell its settings."""
    named = [model for model in models if traced_name(model) == call.model] or models
    recorded = call.request["options"]
    fitting = [one for one in named if _request(one)["options"].items() <= recorded.items()] or named
    if any(other != fitting[0] for other in fitting[1:]):
        raise LoopscopeError(
            f"The code has {len(fitting)} models of the class {_class_name(call)}, and it is unknown which "
            f"one got this call. {_RERUN}"
        )
    if not fitting:
        return None
    name = traced_name(fitting[0])
    return fitting[0], [f"The code's model is now {name}, and not {call.model}."] * (name != call.model)


def _differences(call: RecordedCall, model: Any) -> list[str]:
    then, now = call.request["settings"], _request(model)["settings"]
    return [name for name in {**then, **now} if then.get(name) != now.get(name)]


def _with_recorded_settings(call: RecordedCall, model: Any) -> tuple[Any, list[str]]:
    """Its key is not to go anywhere but where the code sends it, so the connection stays today's."""
    fields, changed = type(model).model_fields, _differences(call, model)
    kept = [name for name in changed if _CONNECTION.search(name) or name not in fields]
    restored = {
        name: call.request["settings"].get(name, fields[name].get_default(call_default_factory=True))
        for name in changed
        if name not in kept
    }
    notes = [f"The code's model has another {', '.join(restored)}. The recorded value is used."] * bool(
        restored
    )
    notes += [f"The code's model has another {', '.join(kept)}, which is used."] * bool(kept)
    return model.model_copy(update=restored), notes


def _built_again(call: RecordedCall) -> tuple[Any, list[str]]:
    name, settings = _class_name(call), call.request["settings"]
    kinds = [kind for kind in _loaded_classes(call) if ".".join(kind.lc_id()) == call.request["class"]]
    if ".llms." in call.request["class"]:
        raise LoopscopeError(f"{name} completes text, and only chat models can be tried. Use a chat model.")
    if not (kinds and settings):
        raise LoopscopeError(
            f"The loaded code holds no {name}: the node makes it as it runs, or no longer uses it. {_RERUN}"
        )
    try:
        model = kinds[0](**settings)
    except Exception as error:
        cause = shorten(summary_of(error), 200).rstrip(".")
        raise LoopscopeError(
            f"The node makes its {name} as it runs, and the recorded settings, which have no key, are not "
            f"enough to make one ({cause}). {_RERUN}"
        ) from None
    addresses = [value for value in settings.values() if isinstance(value, str) and "://" in value]
    where = f" It calls {hide(', '.join(addresses))}." if addresses else ""
    return model, [f"This {name} is made from the recorded settings, with the environment's key.{where}"]


def _options(call: RecordedCall, model: Any) -> dict[str, Any]:
    """Callbacks are told the model's own parameters mixed with the call's options."""
    own, recorded = _request(model)["options"], call.request["options"]
    options = {name: value for name, value in recorded.items() if name != "_type" and own.get(name) != value}
    schema = options.get("response_format")
    if isinstance(schema, dict) and "properties" in schema and "title" in schema:
        options["response_format"] = _response_format(schema)
    if call.tools:
        is_bare = all(
            isinstance(one, dict) and "parameters" in one and "type" not in one for one in call.tools
        )
        options["functions" if is_bare and "OpenAI" in _class_name(call) else "tools"] = call.tools
    return options


def _response_format(schema: dict[str, Any]) -> Any:
    """A class was recorded as its schema. The client needs the class, to give the node an instance of it."""
    for kind in _subclasses(BaseModel):
        if schema["title"] in (kind.__name__, kind.model_config.get("title")):
            with suppress(Exception):  # another class of that name, which has no schema
                if kind.model_json_schema() == schema:
                    return kind
    function = convert_to_openai_function(schema, strict=True)
    return {"type": "json_schema", "json_schema": {"schema": function.pop("parameters"), **function}}
