"""The chunks of a streamed reply, in little more room than its text.

Chunks in a row that differ only in their texts are one group. `like` is such a chunk with its texts joined.
`lengths` has, for each of those texts in order, how long each chunk's piece of it was.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, groupby, repeat
from typing import Any

from langchain_core.messages import AIMessageChunk, BaseMessage

from loopscope.privacy.policy import hide

_TEXTS = frozenset(
    ["content", "text", "thinking", "reasoning", "reasoning_content", "partial_json", "args", "arguments"]
)
_WORKED_OUT = ("type", "tool_calls", "invalid_tool_calls")  # by a chunk, from its other fields


def grouped(chunks: Iterable[BaseMessage]) -> list[dict[str, Any]]:
    groups = []
    for shape, members in groupby(map(_apart, chunks), key=lambda parts: parts[0]):
        rows = [texts for _, texts in members]
        columns = list(zip(*rows))
        lengths = [" ".join(str(len(piece)) for piece in column) for column in columns]
        like = _filled(shape, map("".join, columns))
        groups.append({"like": like, **({"count": len(rows), "lengths": lengths} if rows[1:] else {})})
    return groups


def chunks_from(groups: list[dict[str, Any]]) -> list[AIMessageChunk]:
    chunks = []
    for group in groups:
        texts: list[str] = []
        _with_texts(group["like"], texts.append)
        columns = list(map(_pieces, texts, group.get("lengths", ["0"] * len(texts))))
        for position in range(group.get("count", 1)):
            chunks.append(AIMessageChunk(**_filled(group["like"], (one[position] for one in columns))))
    return chunks


def _apart(chunk: BaseMessage) -> tuple[Any, list[str]]:
    fields = {
        name: one
        for name, one in vars(chunk).items()
        if name not in _WORKED_OUT and (one or name == "content")
    }
    texts: list[str] = []
    return _with_texts(fields, lambda text: texts.append(text) or ""), texts  # type: ignore[func-returns-value]


def _filled(shape: Any, texts: Iterator[str]) -> Any:
    return _with_texts(shape, lambda _: next(texts))


def _with_texts(data: Any, change: Callable[[str], Any]) -> Any:
    if type(data) is list:
        return [_with_texts(item, change) for item in data]
    if type(data) is not dict:
        return data
    return {
        name: change(item) if type(item) is str and name in _TEXTS else _with_texts(item, change)
        for name, item in data.items()
    }


def _pieces(text: str, lengths: str) -> list[str]:
    """The last takes all that is left, since a text has another length once a secret is hidden in it."""
    starts = [0, *accumulate(map(int, lengths.split()[:-1]))]
    return [text[start:end] for start, end in zip(starts, [*starts[1:], len(text)])]


def splits_a_secret(pieces: list[Any]) -> bool:
    """Whether their texts make one only once they are joined. It could not be hidden in them."""
    by_name: dict[str, list[str]] = defaultdict(list)

    def gather(data: Any, name: str) -> None:
        if isinstance(data, str):
            by_name[name].append(data)
        elif isinstance(data, dict | list):
            for key, item in data.items() if isinstance(data, dict) else zip(repeat(name), data):
                gather(item, key)

    gather(pieces, "")
    several = [texts for texts in by_name.values() if texts[1:]]
    return any(hide("".join(texts)) != "".join(hide(texts)) for texts in several)
