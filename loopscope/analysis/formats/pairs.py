"""Puts the parts of a saved conversation together as the messages that its provider would see."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from loopscope.analysis.formats.parts import Gap, Part, Result, Said, SavedCall, Served, Stored


@dataclass(frozen=True)
class Answer:
    """A call and its first result, each with its position in the file."""

    id: str
    call: SavedCall
    called_at: int
    result: Result
    position: int


class Pairing:
    """Owns the messages so far, and knows which item of the file each message and call came from."""

    def __init__(self, *, continues: bool) -> None:
        self.messages: list[BaseMessage] = []
        self.positions: list[int] = []  # of each message
        self.calls: dict[
            tuple[int, str], tuple[int, SavedCall]
        ] = {}  # by message and call id, with its position
        self.outside: list[str] = []  # the ids of results whose calls only the provider has
        self.stored_results: list[int] = []  # the positions of references that may be results
        self.answers: list[Answer] = []
        self.served_without_a_call: list[tuple[int, str]] = []  # the position and id of each
        self._unanswered: dict[str, tuple[SavedCall, int]] = {}
        self._continues = continues
        self._stored_calls = 0
        self._reply: int | None = None  # the message that a further call would belong to
        self._gap: Gap = "nothing"
        self._open: set[str] = set()  # of that reply
        self._known: set[str] = set()
        self._not_awaited: set[str] = set()
        self._by_name: dict[str, deque[str]] = defaultdict(deque)
        self._unnamed: Counter[str] = Counter()

    def add(self, part: Part, position: int) -> None:
        if isinstance(part, SavedCall) and not part.is_awaited:
            self._not_awaited.add(part.id or "")
        elif isinstance(part, SavedCall):
            self._call(part, position)
        elif isinstance(part, Result):
            self._result(part, position)
        elif isinstance(part, Served) and part.id not in self._not_awaited:
            self.served_without_a_call.append((position, part.id))
        elif isinstance(part, Stored):
            self._stored_calls += 1
            self.stored_results += [position] * part.may_be_a_result
        elif isinstance(part, Said) and part.by_the_model:
            self._reply_at(position)
        elif isinstance(part, Said):
            self._append(HumanMessage(""), position)
            self._reply = None

    def _append(self, message: BaseMessage, position: int) -> None:
        self.messages.append(message)
        self.positions.append(position)

    def _reply_at(self, position: int) -> int:
        if self._reply is None or (self.positions[self._reply] != position and self._gap == "nothing"):
            self._reply, self._gap, self._open = len(self.messages), "nothing", set()
            self._by_name.clear()
            self._append(AIMessage(""), position)
        return self._reply

    def _call(self, call: SavedCall, position: int) -> None:
        index = self._reply_at(position)
        reply, id = self.messages[index], call.id or self._number(call.name)
        assert isinstance(reply, AIMessage)
        if call.problem:
            reply.invalid_tool_calls.append(
                {"type": "invalid_tool_call", "id": id, "name": call.name, "args": "", "error": None}
            )
        else:
            reply.tool_calls.append({"id": id, "name": call.name, "args": {}})
        if call.problem or not self.calls.get((index, id), (0, call))[1].problem:
            self.calls[index, id] = position, call
        self._unanswered[id] = call, position
        self._gap = call.gap
        self._open.add(id)
        self._known.add(id)
        self._by_name[str(call.name)].append(id)

    def _number(self, name: str) -> str:
        """Stands in for the id of a call that has none."""
        self._unnamed[f"{name}"] += 1
        return f"{name}#{self._unnamed[f'{name}']}"

    def _result(self, result: Result, position: int) -> None:
        id = self._id_of(result)
        if id in self._not_awaited:
            return
        if id not in self._known and (self._continues or self._stored_calls):
            self._stored_calls = max(self._stored_calls - 1, 0)
            self._known.add(id)
            self.outside.append(id)
        if id in self._unanswered:
            self.answers.append(Answer(id, *self._unanswered.pop(id), result, position))
        self._append(ToolMessage("", tool_call_id=id), position)
        self._open.discard(id)
        if self._gap != "round" or not self._open:
            self._reply = None

    def _id_of(self, result: Result) -> str:
        """With a name, it answers the first open call of that name, unless both have ids."""
        if not result.name or result.id in self._known:
            return result.id or ""
        waiting = self._by_name[result.name]
        while waiting and waiting[0] not in self._open:
            waiting.popleft()
        if waiting and (result.id is None or waiting[0].startswith(f"{result.name}#")):
            return waiting.popleft()
        return result.id or f"{result.name}#{self._unnamed[result.name] or 1}"
