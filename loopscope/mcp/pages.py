"""Cuts an answer into pages, since all of it goes into a model's context."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from loopscope.model.errors import LoopscopeError

PAGE = 6000  # characters, or about 1,500 tokens


def asking(tool: str, **arguments: Any) -> str:
    """How an answer names another question. Arguments that have their defaults are left out."""
    given = (f"{name}={json.dumps(one, ensure_ascii=False)}" for name, one in arguments.items() if one)
    return f"{tool}({', '.join(given)})"


def page_of(lines: Iterable[str], page: int, hints: Iterable[str]) -> str:
    """Secrets must have been hidden, since one that is cut in two is not known as one."""
    pages, size = [list[str]()], 0
    for line in _cut(lines):
        if size + len(line) > PAGE:
            pages.append([])
            size = 0
        pages[-1].append(line)
        size += len(line) + 1
    if not 1 <= page <= len(pages):
        last = f"pages 1 to {len(pages)}" if len(pages) > 1 else "only page 1"
        raise LoopscopeError(f"This answer has {last}. Ask for one that it has.")
    more = [f"The same call with page={page + 1} has more."] * (page < len(pages))
    count = [f"Page {page} of {len(pages)}."] * (len(pages) > 1)
    return "\n".join([*pages[page - 1], "", *count, "Next:", *(f"- {hint}" for hint in (*more, *hints))])


def _cut(lines: Iterable[str]) -> Iterator[str]:
    for line in (one for text in lines for one in text.split("\n")):
        for start in range(0, len(line) or 1, PAGE // 2):
            yield "…" * bool(start) + line[start : start + PAGE // 2]
