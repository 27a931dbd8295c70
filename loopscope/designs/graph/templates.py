"""A prompt with placeholders, such as `{topic}` or `{messages[-1].text}`. Other braces are plain text."""

import keyword
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from loopscope.designs.graph import renames
from loopscope.designs.graph.expressions import NUMBERS, Kinds, escaped, to_python
from loopscope.model.errors import LoopscopeError

_PATH = r"""[A-Za-z_]\w*(?:\.[A-Za-z_]\w*|\[-?\d+\]|\["[\w -]*"\]|\['[\w -]*'\])*"""
_PLACEHOLDER = re.compile(rf"\{{(\{{{_PATH}\}})\}}|\{{({_PATH})\}}", re.ASCII)


@dataclass(frozen=True)
class Filling:
    text: str  # for `str.format`, if there are values
    values: dict[str, str]  # the source of each of its arguments


def filling(template: str, keys: Kinds, given: Mapping[str, str] | None = None) -> Filling:
    """If a placeholder cannot be filled, a LoopscopeError says why.

    With `given`, which has the source of further values by name, it stays as text instead.
    """
    first, *rest = _PLACEHOLDER.split(template)
    pieces, names, values = [escaped(first)], dict[str, str](), dict[str, str]()
    for doubled, path, after in zip(rest[::3], rest[1::3], rest[2::3]):
        if given is not None and _source(path or doubled[1:-1], keys, given) is None:
            pieces.append(escaped(f"{{{path or doubled}}}{after}"))
            continue
        if path and path not in names:
            name = re.findall(r"[A-Za-z]\w*", f"value {path}")[-1]
            while name in values or keyword.iskeyword(name):
                name += "_"
            names[path], values[name] = name, (given or {}).get(path) or _from_the_state(path, keys)
        pieces += [f"{{{names[path]}}}" if path else escaped(doubled), escaped(after)]
    text = "".join(pieces)
    return Filling(text if values else text.format(), values)


def _source(path: str, keys: Kinds, given: Mapping[str, str]) -> str | None:
    with suppress(LoopscopeError):
        return given.get(path) or _from_the_state(path, keys)
    return None


def _from_the_state(path: str, keys: Kinds) -> str:
    try:
        code = to_python(path, keys)
    except LoopscopeError as error:
        raise LoopscopeError(f"{error} For the text {{{path}}} itself, write {{{{{path}}}}}.") from None
    return code.text if code.kind in ("str", *NUMBERS) else f"as_text({code.text})"


def unfilled(template: str, keys: Kinds, given: Mapping[str, str]) -> list[str]:
    """The placeholders that `filling` leaves as text."""
    paths = dict.fromkeys(found[2] for found in _PLACEHOLDER.finditer(template) if found[2])
    return [path for path in paths if _source(path, keys, given) is None]


def keys_in(template: str) -> set[str]:
    """The names that its placeholders start with."""
    return {re.split(r"\W", (found[2] or found[1][1:]))[0] for found in _PLACEHOLDER.finditer(template)}


def renamed(template: str, old: str, new: str) -> str:
    """With another name for a state key."""
    return _PLACEHOLDER.sub(
        lambda found: f"{{{renames.renamed(found[2], old, new)}}}" if found[2] else found[0], template
    )


def without_key(template: str, key: str) -> str:
    """For an agent's prompt, where `{{key}}` gives `{key}` only for as long as the state has that key."""
    return _PLACEHOLDER.sub(
        lambda found: found[1] if found[1] and keys_in(found[1]) == {key} else found[0], template
    )
