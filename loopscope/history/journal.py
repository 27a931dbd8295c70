"""A run's journal: its spans, questions, output and failures, which checkpoints do not hold."""

import json
import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from langchain_core.messages import BaseMessage

from loopscope.model import journal
from loopscope.model.journal import Ended, Failure, Record, RecordingText, SpanTable
from loopscope.model.namespaces import Namespace
from loopscope.model.readings import Surroundings
from loopscope.model.spans import ModelSpan, NodeSpan, Ref, Servable, Span, Work
from loopscope.stores.own.thread import OwnThread
from loopscope.stores.thread import StoredThread
from loopscope.values.exact import Writer, read
from loopscope.values.joiner import Joiner, Lists
from loopscope.values.messages import message_of
from loopscope.values.tree import blob_of, ref_of

R = TypeVar("R", bound=Record)


class _AsExact:
    """An exact value has no objects but messages of plain data, which are stored as the state has them."""

    def build(self, code: int, content: Any, packed: Callable[[], bytes]) -> Any:
        return Writer().write(content[2])

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        raise NotImplementedError


class Journal:
    """Owns a run's records, and what has been read of the values that they refer to."""

    def __init__(self, stored: StoredThread) -> None:
        self.spans = SpanTable()
        self.records: list[Record] = []  # of spans, only the tasks and calls that have an outcome
        self.turns: list[int] = []  # the ids of their spans
        self.recording: Ref | None = None  # the text of its file, if it was opened from one
        self.last_span = 0
        self._stored = stored
        self._lock = threading.RLock()
        self._by_checkpoint: dict[str, list[Record]] = defaultdict(list)
        self._turns_from: dict[str, list[int]] = defaultdict(list)  # by the checkpoint that each loaded
        self._routers: dict[tuple[str, str], list[int]] = defaultdict(list)  # by checkpoint and task id
        self._exact = Joiner(stored.parts, _AsExact())
        self.lists = Lists(stored.parts)
        self._messages: dict[Ref, BaseMessage] = {}
        self._elapsed = 0.0

    def refresh(self) -> None:
        """Take the records that its thread has read since."""
        with self._lock:
            for record in self._stored.new_records():
                self._remember(record)

    def add(self, record: Record | Span | Ended | RecordingText) -> None:
        """It counts at once. In one of our runs, it is stored with the next commit."""
        with self._lock:
            if isinstance(self._stored, OwnThread):
                self._stored.add(record)
            self._remember(record)

    def flush(self) -> None:
        if isinstance(self._stored, OwnThread):
            self._stored.commit()

    def _remember(self, record: Any) -> None:
        if isinstance(record, Span):
            if record.kind == "turn" and record.id not in self.spans:
                self.turns.append(record.id)
                self._turns_from[record.checkpoint_id].append(record.id)
            elif record.kind == "router" and record.status != "running":
                self._routers[record.checkpoint_id, Namespace(record.task).task_id].append(record.id)
            self.spans.take(record)
            self.last_span = max(self.last_span, record.id)
            self._elapsed = max(self._elapsed, record.started + record.seconds)
            if not _has_an_outcome(record):
                return
        elif isinstance(record, Ended):
            self._elapsed = max(self._elapsed, record.at)
            self.spans.take(record)
            return
        elif isinstance(record, RecordingText):
            self.recording = record.text
            return
        self.records.append(record)
        self._by_checkpoint[record.checkpoint_id].append(record)

    def use_spans(self, spans: list[Span]) -> None:
        """In place of those that it has, which are among them."""
        self._turns_from.clear()
        self._routers.clear()
        known = {span.id: span for span in spans}
        self.spans.update(known)  # it is never empty meanwhile, for a thread that is reading it
        for id in self.spans.keys() - known:
            del self.spans[id]
        self.turns = [span.id for span in spans if span.kind == "turn"]
        self.last_span = max(self.spans, default=0)

    def store(self, body: str) -> Ref:
        """An exact value, given as JSON."""
        return ref_of(self._stored.splitter.of_json(json.loads(body)))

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

    def note_surroundings(self, now: Surroundings) -> None:
        if now not in self.of(None, Surroundings)[-1:]:
            self.add(now)

    def surroundings(self) -> Surroundings | None:
        """Of the process that began the run. None if that did not record readings."""
        first = next((one for one in self.records if isinstance(one, Work | Surroundings)), None)
        if not isinstance(first, Surroundings):
            return None
        known = self.of(None, Surroundings)
        own = [one for one in known if one.loaded == first.loaded][-1]
        if all(one.at_import == own.at_import for one in known if one.loaded != own.loaded):
            return own
        return replace(own, unrecorded=[*own.unrecorded, "other readings in each process that ran it"])

    def key_names(self) -> list[str]:
        return [name for record in self.of(None, journal.KeyNames) for name in record.names]

    def of(self, checkpoint_id: str | None, kind: type[R]) -> list[R]:
        return [
            record for record in self._by_checkpoint.get(checkpoint_id or "", ()) if isinstance(record, kind)
        ]

    def turns_from(self, checkpoint_id: str) -> list[Span]:
        """Those that a runtime told of, and that loaded this checkpoint. The empty id stands for none."""
        return [self.spans[id] for id in self._turns_from.get(checkpoint_id, ())]

    def routers_of(self, checkpoint_id: str, task_id: str) -> list[Span]:
        return [self.spans[id] for id in self._routers.get((checkpoint_id, task_id), ())]

    def last_failure(self, checkpoint_id: str) -> Failure | None:
        """The failure at a checkpoint, unless something has run from there since."""
        known = self._by_checkpoint.get(checkpoint_id, ())
        records = [record for record in known if not isinstance(record, journal.Remark)]
        return records[-1] if records and isinstance(records[-1], Failure) else None

    def withdraw_failure(self, checkpoint_id: str) -> None:
        """For a source that only says how things stand now."""
        if self.last_failure(checkpoint_id):
            self._by_checkpoint[checkpoint_id].pop()

    def data(self, ref: Ref) -> Any:
        """An exact value, as `values.exact` wrote it. It is shared, so it must not be changed."""
        return self._exact.value(ref)

    def body(self, ref: Ref) -> str:
        return json.dumps(self.data(ref))

    def item(self, ref: Ref, *, with_classes: bool = False) -> Any:
        return read(self.data(ref), with_classes=with_classes)

    def message(self, ref: Ref) -> BaseMessage:
        if ref not in self._messages:
            self._messages[ref] = message_of(self.item(ref))
        return self._messages[ref]

    def load(self, ref: Ref) -> None:
        """Fetch a value's parts in a few queries, before `lists` reads them one by one."""
        self._stored.parts.load(blob_of(ref).data)

    def refs_of_input(self, call: ModelSpan) -> list[Ref]:
        self.load(call.input)
        return self.lists.items(call.input)

    def input_of(self, call: ModelSpan) -> list[BaseMessage]:
        known = self._messages
        return [known[ref] if ref in known else self.message(ref) for ref in self.refs_of_input(call)]

    def elapsed(self) -> float:
        return self._elapsed


def _has_an_outcome(span: Span) -> bool:
    if isinstance(span, Servable):
        return span.status not in ("running", "cut_off")
    return isinstance(span, NodeSpan) and span.status != "running"
