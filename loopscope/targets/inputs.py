"""Turns what the user typed into a graph's input, config and context."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from loopscope.designs.designs import default_input
from loopscope.files.paths import typed_path
from loopscope.files.reader import check_size, parse_json, read_file
from loopscope.model.errors import LoopscopeError
from loopscope.model.fields import Allowed, Field, Schemas
from loopscope.targets.target import Target
from loopscope.values.messages import as_message
from loopscope.values.plain import plain, shorten, to_json
from loopscope.values.settings import CONFIG_KEYS

_TYPE_WORDS = {dict: "an object", int: "a number from 1", list: "a list", str: "text"}
_FITS: dict[str, Callable[[Any], bool]] = {
    "text": lambda value: isinstance(value, str),
    "integer": lambda value: type(value) is int or (type(value) is float and value.is_integer()),
    "number": lambda value: type(value) in (int, float),
    "flag": lambda value: type(value) is bool,
}
_OPENS_LIKE_JSON = re.compile(r"\{|\[\s*[\[\]{\"'\d-]")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[][{}]', re.DOTALL)
# After the closing bracket. Anything else there is taken for a slip in the JSON, such as a comment.
_WORDS = re.compile(r"""[\s:.,;!?()=>-]*+(\[\d+\][\s,]*+)*+\w""")
_NUMBERS = re.compile(r"\[[\d\s,.-]+\]")


def _is_meant_as_json(text: str) -> bool:
    """Broken JSON must be refused and not sent as a message, but `[1] is wrong` is a sentence."""
    if not _OPENS_LIKE_JSON.match(text := text.strip()):
        return False
    depth = 0
    for part in _STRING_OR_BRACKET.finditer(text):
        depth += (part[0] in ("[", "{")) - (part[0] in ("]", "}"))
        if depth == 0:
            return not _WORDS.match(text, part.end())
    return True


def _is_message(schemas: Schemas, text: str) -> bool:
    return not _is_meant_as_json(text) or bool(_NUMBERS.fullmatch(text.strip()) and schemas.messages_key)


def read_argument(text: str) -> str:
    """`@file` stands for that file's text."""
    if not text.startswith("@"):
        if text.lower().endswith(".json") and os.path.isfile(text):  # noqa: PTH113 - no text raises
            raise LoopscopeError(
                f"{text} is a file, and would be sent as this text. To read it, write @{text}."
            )
        return text
    content = read_file(typed_path(text[1:]))
    if text.lower().endswith(".json"):  # broken JSON must not pass as a message
        parse_json(content, text[1:])
    return content


def parse_input(target: Target, text: str | None) -> Any:
    """A run's first input: JSON, or text. Without any, a design gets its scenario's question."""
    check_size(len(text or ""), "The input")
    if target.design and (text is None or (text.strip() and _is_message(target.schemas, text))):
        return default_input(target.design, text and _tidied(text))
    return parse_turn(target, text)


def parse_turn(target: Target, text: str | None) -> Any:
    if text is None or not text.strip():
        keys = ", ".join(field.name for field in target.schemas.input)
        raise LoopscopeError(
            f"{target.label} needs an input. Give text, or JSON{keys and ' with the keys '}{keys}."
        )
    check_size(len(text), "The input")
    text = _tidied(text)
    if _is_message(target.schemas, text):
        return text_input(target.schemas, text)
    return checked_input(target.schemas, parse_json(text, "The input"))


def _tidied(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text).strip()


def text_input(schemas: Schemas, text: str) -> Any:
    said = [{"role": "user", "content": text}]
    if key := schemas.messages_key:
        return {key: said}
    fields = schemas.input
    if not fields:
        if schemas.is_a_conversation:
            return said
        return json_or_text(text)
    texts = [field.name for field in fields if field.kind == "text"]
    if len(texts) == 1:
        return {texts[0]: text}
    example = ", ".join(f'"{field.name}": …' for field in fields)
    raise LoopscopeError(
        f"This graph takes no messages, so plain text has no place. Give JSON: {{{example}}}."
    )


def checked_input(schemas: Schemas, value: Any) -> Any:
    """LangGraph silently ignores keys that the input schema lacks, and checks no TypedDict's types."""
    names, key = [field.name for field in schemas.input], schemas.messages_key
    if key and isinstance(value, list):
        value = {key: value}
    if names and not isinstance(value, dict):
        raise LoopscopeError(f"The input must be a JSON object with the keys {', '.join(names)}.")
    for name in value if names else ():
        if name not in names:
            raise LoopscopeError(f"The graph's input has no key {name!r}. Its keys are: {', '.join(names)}.")
    for field in schemas.input:
        given = value.get(field.name)
        if given is not None and not _FITS.get(field.kind, lambda _: True)(given):
            raise LoopscopeError(
                f"{field.name} must be of type {field.type_name}, not {shorten(to_json(given), 40)}."
            )
        _check_literals(field, given)
    said = value.get(key, []) if key else []
    for position, item in enumerate(said if isinstance(said, list) else [said]):
        try:
            as_message(item)
        except ValueError as error:
            raise LoopscopeError(
                f"{key}[{position}] is not a message: {error}. "
                'Write one as {"role": "user", "content": "Hi"}.'
            ) from None
    return value


def _check_literals(field: Field, value: Any) -> None:
    if miss := _ruled_out(field.allowed, value):
        allowed = ", ".join(map(to_json, miss[1]))
        raise LoopscopeError(
            f"{field.name} cannot hold {shorten(to_json(miss[0]), 40)}. Use one of: {allowed}."
        )


def _ruled_out(allowed: Allowed | None, value: Any) -> tuple[Any, tuple[Any, ...]] | None:
    """The first part of a value that a Literal in its type does not allow, and what that one allows."""
    if allowed is None or value is None:
        return None
    if allowed.kind == "values":
        fits = any(
            type(plain(one)) is type(plain(value)) and plain(one) == plain(value) for one in allowed.values
        )
        return None if fits else (value, allowed.values)
    if allowed.kind == "any of":
        misses = [_ruled_out(part, value) for part in allowed.parts.values()]
        return misses[0] if all(misses) else None
    inner: list[tuple[Allowed, Any]] = []
    if allowed.kind == "keys" and isinstance(value, dict):
        inner = [(part, value.get(name)) for name, part in allowed.parts.items()]
    elif isinstance(value, list if allowed.kind == "items" else dict):
        inner = [(allowed.parts[""], item) for item in (value.values() if isinstance(value, dict) else value)]
    return next(filter(None, (_ruled_out(*pair) for pair in inner)), None)


def json_or_text(text: str, what: str = "The answer") -> Any:
    """JSON if it is JSON, and otherwise the text itself."""
    try:
        return parse_json(text, what)
    except LoopscopeError:
        if len(text) > 1_000_000 or _is_meant_as_json(text):
            raise
        return text


def run_settings(schemas: Schemas, config: Mapping[str, Any], context: Any) -> tuple[dict[str, Any], Any]:
    """The config and context as a LangGraph server passes them.

    A graph with the older `config_schema` cannot be told from one with `context_schema`, so their fields
    go to both places. An empty context is `{}`, because many graphs crash on None.
    """
    for name, value in config.items():
        if name not in CONFIG_KEYS:
            raise LoopscopeError(f'The config has no key {name!r}. Put your own keys under "configurable".')
        if type(value) is not CONFIG_KEYS[name] or (type(value) is int and value < 1):
            raise LoopscopeError(f"{name} in the config must be {_TYPE_WORDS[CONFIG_KEYS[name]]}.")
    configurable = config.get("configurable", {})
    fields = {field.name: field for field in schemas.context}
    if not fields:
        return dict(config), context or None
    for name in context or ():
        if name not in fields:
            raise LoopscopeError(f"The context has no key {name!r}. Its keys are: {', '.join(fields)}.")
    given = {**{name: value for name, value in configurable.items() if name in fields}, **(context or {})}
    for name, value in given.items():
        _check_literals(fields[name], value)
    missing = [name for name, field in fields.items() if field.required and name not in given]
    if missing and context:
        raise LoopscopeError(f"The context also needs {', '.join(missing)}. Add that.")
    return {**config, "configurable": {**configurable, **given}}, None if missing else given


def context_warning(schemas: Schemas, context: Any) -> str:
    """A run without its context is not refused: `invoke` allows it, and the graph may not read it."""
    needed = [field.name for field in schemas.context if field.required] if context is None else []
    return f"This run has no context, and the graph's context needs {', '.join(needed)}." if needed else ""


def as_typed(config: Mapping[str, Any], context: Any) -> tuple[dict[str, Any], Any]:
    """Undo `run_settings`, so that a stored run's settings can be edited for a new run."""
    mirrored = context if isinstance(context, dict) else {}
    own = {name: value for name, value in config.get("configurable", {}).items() if name not in mirrored}
    return {**config, "configurable": own}, context
