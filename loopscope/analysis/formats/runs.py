"""Loopscope's own files: a shared run, and what `run --json` and `inspect --json` print."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from loopscope.analysis.formats.conversation import Conversation
from loopscope.model.errors import LoopscopeError
from loopscope.model.ranges import Ranges, unpack
from loopscope.values.messages import message_lists

_NEWEST_FORMAT = 2
MOST_MESSAGES = 500_000


def printed(lines: list[Any], what: str) -> list[Conversation]:
    """Each step's line has only the messages that it added. The last line has the whole state."""
    if not (isinstance(lines[0], dict) and {"checkpoint_id", "ran", "why"} <= lines[0].keys()):
        return []
    last = lines[-1] if isinstance(lines[-1], dict) else {}
    values = last.get("values")
    keys = list(message_lists(values)) if isinstance(values, dict) else []
    if not keys:
        raise LoopscopeError(f"{what} has a run's steps, but its last line has no state with messages.")
    return [Conversation("", last["values"][keys[0]], complete=not last.get("next"))]


def is_shared(value: Any) -> bool:
    return isinstance(value, dict) and {"format", "entries", "items"} <= value.keys()


def shared(run: dict[str, Any], what: str) -> list[Conversation]:
    """The state at the end of each branch and subgraph, and what each model call was sent."""
    if isinstance(run["format"], int) and run["format"] > _NEWEST_FORMAT:
        raise LoopscopeError(f"{what} is a shared run in format {run['format']!r}. Upgrade Loopscope.")
    try:
        lists = [*_states(run["entries"]), *_model_inputs(run["entries"])]
        sizes = [end - start for _, ranges, _ in lists for start, end in ranges]
        if sum(map(abs, sizes)) > MOST_MESSAGES:
            raise LoopscopeError(
                f"The branches and model calls of {what} hold more than the limit of {MOST_MESSAGES:,} "
                "messages. Open the run and read its findings instead."
            )
        messages = {n: _message(item) for n, item in enumerate(run["items"]) if "role" in item}
        found = [
            Conversation(label, [messages[n] for n in unpack(ranges)], complete=complete, source="run")
            for label, ranges, complete in lists
        ]
        lost = [_label(entry) for entry in run["entries"] if entry.get("problem")]
    except LoopscopeError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError):
        raise LoopscopeError(f"{what} is a shared run, but it is damaged. Export it again.") from None
    if not found and not lost:
        raise LoopscopeError(f"{what} is a run that holds no messages, so there is nothing to check.")
    return found + [Conversation(label, [], unread=["its state could not be decoded"]) for label in lost]


def _states(entries: list[Any]) -> Iterator[tuple[str, Ranges, bool]]:
    parents = {entry["parent"] for entry in entries}
    for entry in entries:
        if entry["id"] not in parents and entry.get("conversation"):
            has_ended = not (entry["next"] or entry["path"])  # a parent may answer its subgraph's calls
            yield _label(entry), entry["values"][entry["conversation"]]["messages"], has_ended


def _model_inputs(entries: list[Any]) -> Iterator[tuple[str, Ranges, bool]]:
    """Most are the start of the same node's next one, and are checked as part of that."""
    by_node: dict[tuple[str, str], list[tuple[str, Ranges]]] = {}
    for entry in entries:
        for call in (*entry.get("calls", ()), *entry.get("attempts", ())):
            label = f"the input of {call['node']} at {_label(entry)}"
            by_node.setdefault((entry["namespace"], call["node"]), []).append((label, call["input"]))
    for calls in by_node.values():
        for (label, sent), (_, later) in pairwise([*calls, ("", [])]):
            if sent and not _begins(later, sent):
                yield label, sent, True


def _begins(whole: Ranges, start: Ranges) -> bool:
    last = len(start) - 1
    if len(whole) <= last or whole[:last] != start[:last]:
        return False
    return whole[last][0] == start[last][0] and whole[last][1] >= start[last][1]


def _label(entry: dict[str, Any]) -> str:
    return f"step {entry['number']}" + (f" of {' > '.join(entry['path'])}" if entry["path"] else "")


def _message(view: dict[str, Any]) -> dict[str, Any]:
    """In LangChain's form. A large message is folded in the file, but its view keeps its calls."""
    calls = [
        {**call, "type": "invalid_tool_call"} if call["invalid"] else {**call, "args": {}}
        for call in view["calls"]
    ]
    if view["answers"] is not None:
        return {"type": "tool", "id": view["id"], "tool_call_id": view["answers"]}
    return {"type": "ai" if view["role"] == "ai" else "human", "id": view["id"], "tool_calls": calls}
