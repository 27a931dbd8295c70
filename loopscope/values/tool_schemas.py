"""Reads and changes the descriptions of the tools that a model is offered, in any provider's form."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel

_WRAPPERS = ("function", "custom", "toolSpec", "function_declarations")
_SCHEMAS = ("description", "parameters", "input_schema", "inputSchema")  # a provider's own tool has none


def descriptions_of(tools: Any) -> Iterator[tuple[str, str]]:
    for tool in tools if isinstance(tools, list | tuple) else [tools]:
        if not isinstance(tool, dict):
            continue
        if isinstance(tool.get("name"), str) and not tool.keys().isdisjoint(_SCHEMAS):
            yield tool["name"], str(tool.get("description") or "")
        for key in _WRAPPERS:
            yield from descriptions_of(tool.get(key))


def with_descriptions(tools: Any, descriptions: Mapping[str, str]) -> Any:
    if isinstance(tools, list | tuple):
        return [with_descriptions(tool, descriptions) for tool in tools]
    if not isinstance(tools, dict | BaseModel):
        return tools
    fields = dict(tools)
    new = {key: with_descriptions(fields[key], descriptions) for key in _WRAPPERS if key in fields}
    if fields.get("name") in descriptions:
        new["description"] = descriptions[fields["name"]]
    return {**fields, **new} if isinstance(tools, dict) else tools.model_copy(update=new)
