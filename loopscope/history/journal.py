"""A run's journal: timings, calls, questions, output and failures, which checkpoints do not hold."""

import json
import threading
from collections import defaultdict
from typing import Any, TypeVar

from langchain_core.messages import BaseMessage, ChatMessage

from loopscope.records import journal
from loopscope.records.journal import Failure, ModelCall, Record, Work
from loopscope.records.ranges import unpack
from loopscope.stores.threads import JournalRows, StoredThread
from loopscope.values.exact import from_text
from loopscope.values.messages import as_message

R = TypeVar("R", bound=Record)
_KINDS: dict[str, Any] = {
    "task": journal.TaskRecord,
    "model": ModelCall,
    "tool": journal.ToolCall,
    "asked": journal.Asked,
    "output": journal.Output,
    "failure": Failure,
    "keys": journal.KeyNames,
    "branch": journal.BranchName,
    "tried": journal.Tried,
}
_KIND_NAMES = {kind: name for name, kind in _KINDS.items()}


class Journal:
    """Owns a run's records, and the messages and schemas that they refer to by number."""

    def __init__(self, stored: StoredThread) -> None:
        self._stored = stored
        self._lock = threading.RLock()
        self.records: list[Record] = []
        self._by_checkpoint: dict[str, list[Record]] = defaultdict(list)
        self._items: list[str] = []
        self._numbers: dict[str, int] = {}
        self._messages: dict[int, BaseMessage] = {}
        self._unsaved_records: list[tuple[int, Record]] = []
        self._unsaved_items: list[tuple[int, str]] = []

    def refresh(self) -> None:
        """Load what was stored since, by this process or another."""
        with self._lock:
            records, items = self._stored.journal(len(self.records), len(self._items))
            for _, body in items:
                self._numbers[body] = len(self._items)
                self._items.append(body)
            for _, kind, body in records:
                self._remember(_KINDS[kind](**json.loads(body)))

    def add(self, record: Record) -> None:
        with self._lock:
            self._unsaved_records.append((len(self.records), record))
            self._remember(record)

    def _remember(self, record: Record) -> None:
        self.records.append(record)
        self._by_checkpoint[record.checkpoint_id].append(record)

    def store(self, body: str) -> int:
        """The number of an item, given as JSON. Each distinct message or set of tools is stored once."""
        with self._lock:
            if body not in self._numbers:
                self._unsaved_items.append((len(self._items), body))
                self._numbers[body] = len(self._items)
                self._items.append(body)
            return self._numbers[body]

    @property
    def has_work(self) -> bool:
        """Another program's thread has none."""
        return any(isinstance(record, Work | Failure) for record in self.records)

    def has_all_calls_from(self, checkpoint_id: str) -> bool:
        """Not so for the steps of a copied thread, nor for those of a run in a format before 5."""
        return any(record.since <= checkpoint_id for record in self.of(None, journal.KeyNames)[:1])

    def note_key_names(self, names: list[str], since: str = "") -> None:
        if (new := sorted(set(names).difference(self.key_names()))) or not self.of(None, journal.KeyNames):
            self.add(journal.KeyNames("", new, since))

    def key_names(self) -> list[str]:
        return [name for record in self.of(None, journal.KeyNames) for name in record.names]

    def flush(self) -> None:
        with self._lock:
            if self._unsaved_records or self._unsaved_items:
                records = [
                    (number, _KIND_NAMES[type(record)], json.dumps(vars(record)))
                    for number, record in self._unsaved_records
                ]
                self._stored.add_to_journal(JournalRows(records, self._unsaved_items))
                self._unsaved_records, self._unsaved_items = [], []

    def of(self, checkpoint_id: str | None, kind: type[R]) -> list[R]:
        return [
            record for record in self._by_checkpoint.get(checkpoint_id or "", ()) if isinstance(record, kind)
        ]

    def last_failure(self, checkpoint_id: str) -> Failure | None:
        """The failure at a checkpoint, unless something has run from there since."""
        known = self._by_checkpoint.get(checkpoint_id, ())
        records = [record for record in known if not isinstance(record, journal.Remark)]
        return records[-1] if records and isinstance(records[-1], Failure) else None

    def body(self, number: int) -> str:
        """An item as it is stored."""
        return self._items[number]

    def item(self, number: int) -> Any:
        return from_text(self._items[number])

    def message(self, number: int) -> BaseMessage:
        if number not in self._messages:
            data = self.item(number)
            kind = str(data.get("type")).removesuffix("MessageChunk").lower()
            try:
                self._messages[number] = as_message({**data, "type": kind})
            except ValueError:  # a message class of the user's own
                self._messages[number] = ChatMessage(
                    role=kind, content=data.get("content", ""), id=data.get("id")
                )
        return self._messages[number]

    def input_of(self, call: ModelCall) -> list[BaseMessage]:
        return [self.message(number) for number in unpack(call.input)]

    def elapsed(self) -> float:
        timed = (record for record in self.records if isinstance(record, Work))
        return max((record.started + record.seconds for record in timed), default=0.0)
