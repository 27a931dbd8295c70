"""Controls that several forms have."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from loopscope.builder.draft import Draft
from loopscope.builder.forms.items import Fields, Item, group
from loopscope.builder.keys import declare, key_names
from loopscope.designs.providers import is_real
from loopscope.designs.spec import KEY_TYPES
from loopscope.designs.support import default_of
from loopscope.files.reader import parse_json
from loopscope.model.errors import LoopscopeError
from loopscope.values.plain import to_json

MODELS = {"scripted": "Scripted", "human": "I am the model"}
TEMPLATE = "{key} is filled in from the state."


def model_choice(form: Fields) -> list[Item]:
    about = "Its key comes from the environment or .env."
    return [
        form.stock("model", "Answered by", MODELS),
        form.own("model", "Or a real model", MODELS, blank="scripted", hint="openai:gpt-5", about=about),
    ]


def reaching(form: Fields, is_used: bool) -> list[Item]:
    """How a real model is reached."""
    if not (is_used or form["base_url"] or form["timeout"] != default_of("timeout")):
        return []
    return [
        form.code("base_url", "Base URL", blank=None, hint="http://localhost:11434/v1"),
        form.number("timeout", "Timeout in seconds", blank=default_of("timeout")),
    ]


def prompts(form: Fields) -> list[Item]:
    return [
        form.lines("system", "System prompt", blank=""),
        form.toggle("conversation", "Send the conversation"),
        form.lines("prompt", "Prompt", blank="", about=TEMPLATE),
    ]


def model_group(form: Fields, routes: Sequence[str] | None = None) -> Item:
    """For a model node, or for a router with these routes."""
    items = [*model_choice(form), *reaching(form, is_real(form["model"]))]
    if form["model"] == "scripted" or form["replies"]:
        items += _replies(form, routes)
    return group("Model", *items, summary=form["model"])


def _replies(form: Fields, routes: Sequence[str] | None) -> list[Item]:
    def cells(row: Fields, number: int) -> list[Item]:
        label = f"Reply {number}"
        said = row.line("text", label, blank="") if routes is None else row.select("text", label, routes)
        return [row.line("when", f"When of reply {number}", blank="", hint="always"), said]

    columns = {"if it is sent": "1fr", "it replies" if routes is None else "it picks": "1fr"}
    about = "The scripted model gives the first reply that fits."
    table = form.table("replies", "reply", columns, cells, lambda: {"text": next(iter(routes or ()), "")})
    if routes is not None:
        return [form.note("replies.about", about), *table]
    shown = [{name: part for name, part in reply.items() if part} for reply in form["replies"]]
    hint = '[{"structured": {"score": 4}}]'
    whole = form.json("replies", "Replies as JSON", blank=[], shown=shown, hint=hint)
    whole.id, whole.about = f"{whole.id}.json", "For structured fields and tool calls."
    return [form.note("replies.about", about), *table, whole]


def written_key(draft: Draft, form: Fields, label: str, **more: Any) -> Item:
    """The key that a node writes. A new name is added to the state."""
    return form.code("key", label, key_names(draft), **more).and_then(lambda: declare(draft, form["key"]))


def _default_text(key: Fields) -> str:
    default = key["default"]
    return "" if default is None else default if isinstance(default, str) else to_json(default)


def _default(key: Fields, typed: str) -> Any:
    if key["type"] == "str" or not typed.strip():
        return typed if typed.strip() else None
    return parse_json(typed, f"The default of {key['name']}")


def default_cell(key: Fields, label: str) -> Item:
    hint = to_json(KEY_TYPES[key["type"]]())
    return key.bind(
        "text", "default", label, _default_text(key), lambda typed: _default(key, str(typed)), hint=hint
    )


def type_cell(key: Fields, label: str, types: Sequence[str]) -> Item:
    def apply(chosen: Any) -> None:
        typed, key.owner["type"] = _default_text(key), chosen
        with suppress(LoopscopeError):  # the default then stays, and is shown as a problem
            key.owner["default"] = _default(key, typed)

    return key.select("type", label, types, apply=apply)
