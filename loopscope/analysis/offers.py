"""The tools and the schema that a model call was given, whichever provider's form they were recorded in."""

import json
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from loopscope.history.journal import Journal
from loopscope.model.spans import ModelSpan

# Where OpenAI, Anthropic, Bedrock and Gemini have a tool's arguments, and a reply's schema.
_ARGUMENTS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema")
_FORMATS = ("response_format", "text", "output_config", "output_format", "response_json_schema", "format")
_WRAPPERS = ("format", "json_schema", "schema", "json")


@dataclass(frozen=True)
class Offer:
    tools: dict[str, Any]  # by name, the JSON Schema of each one's arguments
    is_whole: bool  # not if a tool has no name here, as those that a provider runs may not


def offer_to(journal: Journal, call: ModelSpan) -> Offer | None:
    return None if call.tools is None else _offer(journal.body(call.tools))


@lru_cache(64)
def _offer(body: str) -> Offer:
    listed = json.loads(body)
    tools = [one for tool in (listed if isinstance(listed, list) else [None]) for one in _declared(tool)]
    named = {
        tool["name"]: _unwrapped(next(filter(None, map(tool.get, _ARGUMENTS)), None))
        for tool in tools
        if isinstance(tool.get("name"), str)
    }
    return Offer(named, all("name" in tool and "tools" not in tool for tool in tools))


def declarations(journal: Journal, call: ModelSpan) -> dict[str, Any]:
    """Each tool that it offers, whole and in order, by its name."""
    listed = journal.data(call.tools) if call.tools else []
    tools = listed if isinstance(listed, list) else [listed]
    return {name: one for tool in tools for name, one in declared(tool).items()}


def declared(tool: Any) -> dict[str, Any]:
    """One that a provider runs may have only a type, or only a key such as `google_search`."""
    return {str(one.get("name") or one.get("type") or next(iter(one), "")): one for one in _declared(tool)}


def _declared(tool: Any) -> list[dict[str, Any]]:
    if not isinstance(tool, dict):
        return [{}]
    if isinstance(several := tool.get("function_declarations"), list):
        return [one for inner in several for one in _declared(inner)]
    inner = tool.get("function") or tool.get("custom") or tool.get("toolSpec") or tool
    return [inner if isinstance(inner, dict) else {}]


def schema_asked(journal: Journal, call: ModelSpan) -> dict[str, Any] | None:
    """Of `with_structured_output`, or of a provider's own option for structured replies."""
    if call.schema is not None:
        return _schema(journal.body(call.schema))
    return None if call.request is None else _schema_in_options(journal.body(call.request))


@lru_cache(64)
def _schema(body: str) -> dict[str, Any] | None:
    return _unwrapped(json.loads(body))


@lru_cache(64)
def _schema_in_options(body: str) -> dict[str, Any] | None:
    options = json.loads(body).get("options", {})
    return next(filter(None, (_unwrapped(options.get(name)) for name in _FORMATS)), None)


def _unwrapped(value: Any) -> dict[str, Any] | None:
    """The schema of an object. The name around it becomes its title."""
    if not isinstance(value, dict) or "properties" in value:
        return value if isinstance(value, dict) else None
    inner = next(filter(None, (_unwrapped(value.get(name)) for name in _WRAPPERS)), None)
    return {"title": value["name"], **inner} if inner and "name" in value else inner
