"""What the span of a turn holds: what the graph was given and had loaded, and what its caller was sent."""

from typing import Any

from langchain_core.messages import BaseMessageChunk
from langgraph.pregel import Pregel
from langgraph.types import Command

from loopscope.model.spans import ANSWERED, RESUMED
from loopscope.runtime.instruments.spans import Spans
from loopscope.runtime.instruments.values import StreamValues


def begin_turn(
    spans: Spans,
    graph: Pregel,
    input: Any,
    saver: Any,
    thread_id: str | None,
    loaded: str | None,
    **fields: Any,
) -> None:
    """`saver` is the graph's own checkpointer, and `loaded` the id of the checkpoint that it goes on from."""
    is_an_answer = isinstance(input, Command) and input.resume is not None
    note = ANSWERED if is_an_answer else RESUMED * (input is None or isinstance(input, Command))
    checkpointer = type(saver).__name__ if saver and saver is not True else None
    given = {"input": input, "checkpointer": checkpointer, "thread_id": thread_id}
    spans.begin_turn(given, name=graph.get_name(), checkpoint_id=loaded or "", **{"note": note, **fields})


class Streamed:
    """Owns what a caller has been sent. The chunks of one reply are kept as one entry, with their text."""

    def __init__(self, values: StreamValues) -> None:
        self._values = values
        self._entries: list[dict[str, Any]] = []
        self._replies: dict[Any, list[str]] = {}  # the pieces of each, by its id

    def add(self, namespace: tuple[str, ...], mode: str, data: Any) -> None:
        entry: dict[str, Any] = {"mode": mode, **({"subgraph": "|".join(namespace)} if namespace else {})}
        if mode == "messages" and type(data) is tuple:
            data, entry["node"] = data[0], data[1].get("langgraph_node")
        if not isinstance(data, BaseMessageChunk):
            self._entries.append({**entry, "data": self._values.link(data)})
            return
        if data.id not in self._replies:
            self._entries.append({**entry, "text": self._replies.setdefault(data.id, [])})
        self._replies[data.id].append(data.text)

    def entries(self) -> list[dict[str, Any]]:
        return [
            {**one, "text": "".join(one["text"]), "chunks": len(one["text"])} if "text" in one else one
            for one in self._entries
        ]
