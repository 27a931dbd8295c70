"""A flat JSON Schema as a table of fields, and back."""

from collections.abc import Mapping, Sequence
from typing import Any

from loopscope.designs.spec import DEFAULT_SCHEMA
from loopscope.model.errors import LoopscopeError

FIELD_TYPES: dict[str, dict[str, Any]] = {
    "text": {"type": "string"},
    "number": {"type": "number"},
    "integer": {"type": "integer"},
    "yes or no": {"type": "boolean"},
    "list of text": {"type": "array", "items": {"type": "string"}},
}


def fields_of(schema: Mapping[str, Any]) -> list[dict[str, Any]] | None:
    """None if a table would lose part of the schema."""
    rows = []
    for name, part in schema["properties"].items():
        shape = (
            {key: value for key, value in part.items() if key != "description"}
            if isinstance(part, dict)
            else {}
        )
        kind = next((kind for kind, known in FIELD_TYPES.items() if known == shape), None)
        if kind is None:
            return None
        required = name in schema.get("required", ())
        rows.append(
            {"name": name, "type": kind, "required": required, "description": part.get("description", "")}
        )
    return rows


def rename_field(row: dict[str, Any], name: str) -> None:
    """A sample field's description would mislead the model about a field of another name."""
    sample = DEFAULT_SCHEMA["properties"].get(row["name"], {})
    if name != row["name"] and row["description"] == sample.get("description"):
        row["description"] = ""
    row["name"] = name


def schema_of(rows: Sequence[Mapping[str, Any]], base: Mapping[str, Any]) -> dict[str, Any]:
    properties = {}
    for row in rows:
        if row["name"] in properties:
            raise LoopscopeError(f"Two fields are named {row['name']}. Rename one.")
        described = {"description": row["description"]} if row.get("description") else {}
        properties[row["name"]] = {**FIELD_TYPES[row.get("type", "text")], **described}
    return {
        **base,
        "properties": properties,
        "required": [row["name"] for row in rows if row.get("required")],
    }
