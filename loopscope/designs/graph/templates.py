"""A prompt with placeholders, such as `{topic}` or `{messages[-1].text}`. Other braces are plain text."""

import keyword
import re
from dataclasses import dataclass

from loopscope.designs.graph import renaming
from loopscope.designs.graph.expressions import NUMBERS, Kinds, escaped, to_python
from loopscope.records.errors import LoopscopeError

_PATH = r"""[A-Za-z_]\w*(?:\.[A-Za-z_]\w*|\[-?\d+\]|\["[\w -]*"\]|\['[\w -]*'\])*"""
_PLACEHOLDER = re.compile(rf"\{{(\{{{_PATH}\}})\}}|\{{({_PATH})\}}", re.ASCII)


@dataclass(frozen=True)
class Filling:
    text: str  # for `str.format`, if there are values
    values: dict[str, str]  # the source of each of its arguments


def filling(template: str, keys: Kinds) -> Filling:
    """If a placeholder cannot be filled, a LoopscopeError says why."""
    first, *rest = _PLACEHOLDER.split(template)
    pieces, names, values = [escaped(first)], dict[str, str](), dict[str, str]()
    for doubled, path, after in zip(rest[::3], rest[1::3], rest[2::3]):
        if path and path not in names:
            try:
                code = to_python(path, keys)
            except LoopscopeError as error:
                raise LoopscopeError(
                    f"{error} For the text {{{path}}} itself, write {{{{{path}}}}}."
                ) from None
            name = re.findall(r"[A-Za-z]\w*", f"value {path}")[-1]
            while name in values or keyword.iskeyword(name):
                name += "_"
            names[path] = name
            values[name] = code.text if code.kind in ("str", *NUMBERS) else f"as_text({code.text})"
        pieces += [f"{{{names[path]}}}" if path else escaped(doubled), escaped(after)]
    text = "".join(pieces)
    return Filling(text if values else text.format(), values)


def renamed(template: str, old: str, new: str) -> str:
    """With another name for a state key."""
    return _PLACEHOLDER.sub(
        lambda found: f"{{{renaming.renamed(found[2], old, new)}}}" if found[2] else found[0], template
    )
