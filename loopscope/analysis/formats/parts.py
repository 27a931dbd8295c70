"""What a saved message holds, in any provider's form, as far as the pairing of calls and results goes."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from loopscope.values.plain import shorten, to_json

# What may come between a call and its result. With `reply`, more of the same reply: Anthropic and others
# join replies that follow each other. With `round`, also the results of other calls, and further calls.
Gap = Literal["nothing", "reply", "round"]


@dataclass(frozen=True)
class Said:
    """Something other than a call or a result."""

    by_the_model: bool


@dataclass(frozen=True)
class SavedCall:
    id: str | None  # Gemini and OpenAI's old function calls pair by name
    name: str
    gap: Gap = "nothing"
    problem: str = ""  # what is wrong with its arguments
    fix: str | None = None
    is_awaited: bool = True  # not if the provider runs it, or lets the conversation go on without it
    answered_by: str = ""  # the form of result that its provider takes; empty if LangChain converts it


@dataclass(frozen=True)
class Result:
    id: str | None
    name: str = ""
    form: str = ""  # such as "tool message"; empty if LangChain converts it


@dataclass(frozen=True)
class Served:
    """The result of a tool that the provider ran. It is part of a reply."""

    id: str


@dataclass(frozen=True)
class Stored:
    """Stands for an item that the provider keeps, and the file lacks."""

    may_be_a_result: bool


@dataclass(frozen=True)
class Unread:
    what: str  # such as "a block of type 'x'"


Part = Said | SavedCall | Result | Served | Stored | Unread
CALL_OUT_OF_PLACE = Unread("a tool call that is not in a reply")
RESULT_OUT_OF_PLACE = Unread("a tool result that is in a reply")


def text_at(fields: dict[str, Any], key: str) -> str:
    if not isinstance(fields[key], str):
        raise TypeError(f"its {key!r} is not a text")
    return str(fields[key])


def call_with_text(id: str | None, name: str, arguments: Any, gap: Gap = "nothing") -> SavedCall:
    """For a form that has the arguments as JSON in a string."""
    if not isinstance(arguments, str):
        problem = f"has arguments that are not a string: {_shown(arguments)}"
        return SavedCall(
            id, name, gap, problem, "Send the arguments as JSON in a string, as json.dumps gives it."
        )
    try:  # LangChain's converter would complete arguments that were cut off, and so hide the fault
        is_sound = isinstance(json.loads(arguments or "{}"), dict)
    except (ValueError, RecursionError):
        is_sound = False
    return SavedCall(id, name, gap) if is_sound else unparsed_call(id, name, arguments, gap)


def call_with_object(id: str | None, name: str, arguments: Any, gap: Gap = "nothing") -> SavedCall:
    if isinstance(arguments, dict):
        return SavedCall(id, name, gap)
    problem = f"has arguments that are not an object: {_shown(arguments)}"
    return SavedCall(
        id, name, gap, problem, "Send the arguments as a JSON object, and not as a string or a list."
    )


def unparsed_call(id: str | None, name: str, arguments: Any, gap: Gap = "nothing") -> SavedCall:
    return SavedCall(id, name, gap, f"cannot be parsed: {shorten(str(arguments), 80)}")


def _shown(value: Any) -> str:
    return shorten(to_json(value), 80)
