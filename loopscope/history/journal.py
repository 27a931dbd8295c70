"""What Loopscope records about a run and checkpoints do not hold: timings, model calls and more."""

import json
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, TypeVar

from langchain_core.messages import BaseMessage, ChatMessage

from loopscope.history.database import Database, Statement
from loopscope.history.exact import Writer, read
from loopscope.history.schema import is_ours
from loopscope.messages import as_message
from loopscope.ranges import Ranges, unpack


@dataclass(frozen=True)
class TaskRecord:
    checkpoint_id: str  # the checkpoint that it ran from, as in every record
    task_id: str
    node: str
    started: float  # seconds on the run's clock, which stands still while paused
    seconds: float
    goto: list[str] = field(default_factory=list)  # targets of a Command that it returned
    from_child: bool = False  # that Command came from a subgraph, with graph=Command.PARENT
    choices: dict[str, list[str]] = field(default_factory=dict)  # router name -> what it returned
    remaining_steps: int | None = None


@dataclass(frozen=True)
class ModelCall:
    checkpoint_id: str
    node: str
    model: str
    started: float
    seconds: float
    input: Ranges  # item numbers, as are tools and reply
    tools: int | None = None
    reply: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    error: str | None = None


@dataclass(frozen=True)
class Asked:
    checkpoint_id: str
    task_id: str
    position: int  # how many answers the task had been given
    question: int  # an item number, as is the schema of its answer
    schema: int | None = None


@dataclass(frozen=True)
class Failure:
    checkpoint_id: str
    kind: str  # the exception's class name
    message: str
    nodes: list[str]
    frames: list[dict[str, Any]]  # file, line, function, code, and whether it is the user's
    hint: str = ""

    @property
    def summary(self) -> str:
        """Another program's database keeps no class name."""
        return f"{self.kind}: {self.message}" if self.kind else self.message


Record = TaskRecord | ModelCall | Asked | Failure
R = TypeVar("R", TaskRecord, ModelCall, Asked, Failure)
_KINDS: dict[str, Any] = {"task": TaskRecord, "model": ModelCall, "asked": Asked, "failure": Failure}
_WRITER = Writer()
_KIND_NAMES = {kind: name for name, kind in _KINDS.items()}


class Journal:
    def __init__(self, database: Database, thread_id: str) -> None:
        self._database = database
        self._thread_id = thread_id
        self._lock = threading.RLock()
        self.records: list[Record] = []
        self._by_checkpoint: dict[str, list[Record]] = defaultdict(list)
        self._items: list[str] = []
        self._numbers: dict[str, int] = {}
        self._messages: dict[int, BaseMessage] = {}
        self._unsaved: list[Statement] = []

    def refresh(self) -> None:
        """Load what was stored since, by this process or another."""
        if self._database.read_only and not is_ours(self._database):
            return
        newer = "WHERE thread_id = ? AND number >= ? ORDER BY number"
        with self._lock:
            # Records first: the items that they refer to were stored no later.
            records = self._database.query(
                f"SELECT kind, body FROM loopscope_records {newer}", [self._thread_id, len(self.records)]
            )
            for (body,) in self._database.query(
                f"SELECT body FROM loopscope_items {newer}", [self._thread_id, len(self._items)]
            ):
                self._numbers[body] = len(self._items)
                self._items.append(body)
            for kind, body in records:
                self._remember(_KINDS[kind](**json.loads(body)))

    def add(self, record: Record) -> None:
        with self._lock:
            row = [self._thread_id, len(self.records), _KIND_NAMES[type(record)], json.dumps(vars(record))]
            self._unsaved.append(
                ("INSERT INTO loopscope_records VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", row)
            )
            self._remember(record)

    def _remember(self, record: Record) -> None:
        self.records.append(record)
        self._by_checkpoint[record.checkpoint_id].append(record)

    def store(self, value: Any) -> int:
        """The number of an item. Each distinct message or set of tools is stored once."""
        body = json.dumps(_WRITER.write(dict(value) if isinstance(value, BaseMessage) else value))
        with self._lock:
            if body not in self._numbers:
                row = [self._thread_id, len(self._items), body]
                self._unsaved.append(
                    ("INSERT INTO loopscope_items VALUES (?, ?, ?) ON CONFLICT DO NOTHING", row)
                )
                self._numbers[body] = len(self._items)
                self._items.append(body)
            return self._numbers[body]

    def flush(self) -> None:
        with self._lock:
            if self._unsaved:
                self._database.write(self._unsaved)
                self._unsaved = []

    def of(self, checkpoint_id: str | None, kind: type[R]) -> list[R]:
        return [
            record for record in self._by_checkpoint.get(checkpoint_id or "", ()) if isinstance(record, kind)
        ]

    def last_failure(self, checkpoint_id: str) -> Failure | None:
        """The failure at a checkpoint, unless something has run from there since."""
        records = self._by_checkpoint.get(checkpoint_id)
        return records[-1] if records and isinstance(records[-1], Failure) else None

    def item(self, number: int) -> Any:
        return read(json.loads(self._items[number]))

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
        timed = (record for record in self.records if isinstance(record, TaskRecord | ModelCall))
        return max((record.started + record.seconds for record in timed), default=0.0)
