"""Checks that the tool calls and results in a list of messages pair up.

LangGraph's own check asks only whether each call has a result somewhere. Providers also refuse orphans,
duplicates and results that are out of place.
"""

import json
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, takewhile
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from loopscope.analysis.finding import Finding
from loopscope.analysis.result_ids import differ_only_by_ids
from loopscope.values.messages import call_text
from loopscope.values.plain import plain, shorten

REPEATS = 3


def check_messages(messages: Sequence[BaseMessage], *, complete: bool) -> list[Finding]:
    """Unless the list is `complete`, the calls of its last reply may still be waiting for their tools."""
    return _Pairing().check(list(messages), complete=complete)


class GrowingLists:
    """Checks lists that mostly grow at their ends, and looks only at what is new. Any thread may use it."""

    def __init__(self) -> None:
        self._pairings: dict[Hashable, _Pairing] = {}

    def check(self, name: Hashable, messages: list[BaseMessage], *, complete: bool) -> list[Finding]:
        """`name` is the same for the lists that follow each other."""
        pairing = self._pairings.pop(name, None)
        if pairing is None or messages[: len(pairing.messages)] != pairing.messages:
            pairing = _Pairing()
        found = pairing.check(messages, complete=complete)
        self._pairings[name] = pairing
        return found


class _Pairing:
    """Owns what the messages so far have left open."""

    def __init__(self) -> None:
        self.messages: list[BaseMessage] = []
        self._found: list[Finding] = []
        self._callers: dict[str | None, list[int]] = defaultdict(
            list
        )  # some models use one id again and again
        self._waiting: dict[str | None, list[tuple[int, Any]]] = {}
        self._answered: set[str] = set()
        self._last_speaker = -1

    def check(self, messages: list[BaseMessage], *, complete: bool) -> list[Finding]:
        """They begin with those that it has seen."""
        seen, self.messages = len(self.messages), messages
        for index, message in enumerate(messages[seen:], seen):
            take = self._take_result if message.type in ("tool", "ToolMessageChunk") else self._take_calls
            self._found += take(index, message)
        faulty = {(finding.message_index, finding.call_id) for finding in self._found}
        unanswered = [
            self._fault("unanswered_tool_call", index, id, f"The call {id} to {call['name']} has no result.")
            for id, calls in self._waiting.items()
            for index, call in calls
            if (complete or index != self._last_speaker) and (index, id) not in faulty
        ]
        return sorted([*self._found, *unanswered], key=lambda finding: finding.message_index or 0)

    def _take_calls(self, index: int, message: Any) -> Iterator[Finding]:
        self._last_speaker = index
        for call in _calls(message):
            waiting = self._waiting.setdefault(id := call["id"], [])
            if waiting and waiting[-1][0] == index:
                text = f"One reply uses the call id {id} more than once."
                yield self._fault("duplicate_tool_call_id", index, id, text)
            if call.get("type") == "invalid_tool_call":
                text = f"The call {id} to {call['name']} cannot be parsed: {shorten(str(call['args']), 80)}"
                yield self._fault("invalid_tool_call", index, id, text)
            waiting.append((index, call))
            self._callers[id].append(index)

    def _take_result(self, index: int, message: Any) -> Iterator[Finding]:
        if waiting := self._waiting.get(id := message.tool_call_id):
            self._answered.add(id)
            caller = waiting.pop()[0]
            if not waiting:
                del self._waiting[id]
            if caller != self._last_speaker:
                text = f"Another message sits between the call {id} and its result."
                yield self._fault("misplaced_tool_result", index, id, text, caller)
        elif id in self._answered:
            text = f"The call {id} has more than one result."
            yield self._fault("duplicate_tool_result", index, id, text, self._callers[id][-1])
        else:
            yield self._fault(
                "orphan_tool_result", index, id, f"The result for {id} follows no call with that id."
            )

    def _fault(self, code: str, index: int, id: str | None, text: str, caller: int | None = None) -> Finding:
        """It is about one use of the id. That is told by its reply's id, or else by counting."""
        caller = index if caller is None else caller
        use = self.messages[caller].id or bisect_left(self._callers[id], caller)
        place: dict[str, Any] = {"message_id": self.messages[index].id, "message_index": index, "call_id": id}
        return Finding(code, text, where="state", subject=f"{id} {use}", **place)


def _calls(message: Any) -> Sequence[Any]:
    if message.type not in ("ai", "AIMessageChunk"):
        return ()
    return (
        [*message.tool_calls, *message.invalid_tool_calls]
        if message.invalid_tool_calls
        else message.tool_calls
    )


def last_reply(messages: Sequence[BaseMessage]) -> tuple[AIMessage | None, list[ToolMessage]]:
    """The reply that the list ends with, and the results after it."""
    results: list[ToolMessage] = []
    for message in reversed(messages):
        if not isinstance(message, ToolMessage):
            return (message if isinstance(message, AIMessage) else None), results[::-1]
        results.append(message)
    return None, results[::-1]


def open_calls(messages: Sequence[BaseMessage]) -> list[Any]:
    reply, results = last_reply(messages)
    answered = {result.tool_call_id for result in results}
    return [call for call in reply.tool_calls if call["id"] not in answered] if reply else []


def repeated_calls(messages: Sequence[BaseMessage]) -> Iterator[Finding]:
    """Calls that the last reply makes for the third round in a row. Later rounds are not reported again.

    It is a note while any result of those rounds changes: the model may be polling a job or turning pages.
    """
    rounds = list(islice(_rounds(messages), REPEATS + 1))
    if len(rounds) < REPEATS:
        return
    reply = rounds[0].reply
    for identity, call in rounds[0].calls.items():
        earlier = list(_rounds_with(identity, rounds[1:]))
        results = [one.outcome for one in earlier]
        if len(results) < REPEATS - 1:
            continue
        is_stuck = results[0] == results[1]
        is_newly_stuck = is_stuck and results[1:2] != results[2:]
        if len(results) == REPEATS and not is_newly_stuck:
            continue
        text = (
            f"{shorten(call_text(call), 120)} was called with the same arguments {REPEATS} rounds in a row."
        )
        is_the_same = earlier[0].result_of(identity) == earlier[1].result_of(identity)
        change = "Other results of those rounds differ." if is_the_same else "Its results differ."
        if not is_the_same and differ_only_by_ids(*(one.result_of(identity) for one in earlier[:2])):
            change = "Its results differ only by an id or a time."
        yield Finding(
            "repeated_tool_call",
            text if is_stuck else f"{text} {change}",
            message_id=reply.id,
            call_id=call["id"],
            own_level=None if is_stuck else "note",
            subject=f"{call['id']} {reply.id}",
        )


@dataclass(frozen=True)
class _Round:
    reply: AIMessage
    results: dict[str, Any]  # their contents, by call id

    @cached_property
    def calls(self) -> dict[str, Any]:
        return {_identity(call): call for call in self.reply.tool_calls}

    @property
    def outcome(self) -> list[Any]:
        """The results of all its calls, whatever their order."""
        return [self.result_of(identity) for identity in sorted(self.calls)]

    def result_of(self, identity: str) -> Any:
        return self.results.get(self.calls[identity]["id"])


def _rounds(messages: Sequence[BaseMessage]) -> Iterator[_Round]:
    """Those that the list ends with, newest first."""
    results: dict[str, Any] = {}
    for message in reversed(messages):
        if isinstance(message, ToolMessage):
            results[message.tool_call_id] = message.content
        elif isinstance(message, AIMessage) and message.tool_calls:
            yield _Round(message, results)
            results = {}
        else:
            return


def _rounds_with(identity: str, rounds: list[_Round]) -> Iterator[_Round]:
    """For as long as each round has that call."""
    return takewhile(lambda one: identity in one.calls, rounds)


def _identity(call: Any) -> str:
    return json.dumps([call["name"], plain(call["args"])], sort_keys=True)
