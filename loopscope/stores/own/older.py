"""Reads a run of formats 1 to 5. Its steps are in LangGraph's tables, with a journal of JSON beside them."""

import json
from collections.abc import Container, Iterable
from typing import Any

from loopscope.model import journal
from loopscope.model.errors import DamagedRun, StorageError, summary_of
from loopscope.model.ranges import unpack
from loopscope.model.spans import ModelSpan, NodeSpan, Ref, Span, ToolSpan, tokens_in
from loopscope.model.steps import Step
from loopscope.stores.checkpoints.thread import CheckpointThread
from loopscope.stores.database import Database
from loopscope.stores.own.runs import RECORDED, older_run
from loopscope.values.tree import link_to, ref_of

_UNCHANGED: dict[str, Any] = {
    "output": journal.Output,
    "failure": journal.Failure,
    "keys": journal.KeyNames,
    "branch": journal.BranchName,
    "asked": journal.Asked,
    "tried": journal.Tried,
}
_ITEM_FIELDS = ("question", "schema", "request", "tools", "reply", "raised", "result", "asked")
_ENDINGS = {"": "ok", "asked": "waiting", "failed": "error", "unwound": "cut_off"}


class OlderThread(CheckpointThread):
    """It reads its journal once, and gives it in today's form."""

    def __init__(self, database: Database, thread_id: str) -> None:
        super().__init__(database, thread_id)
        self._all_parts: list[bytes] = []
        self._records: list[Any] | None = None
        self._are_given = False
        self._bodies: dict[int, str] = {}
        self._refs: dict[int, Ref] = {}

    def take_parts(self, parts: Iterable[bytes]) -> None:
        self._all_parts += self.parts.take(parts).values()

    def new_steps(self, known: Container[str]) -> list[Step]:
        if self._records is None:
            try:
                self._records = self._read_journal()
            except StorageError:
                raise
            except (LookupError, TypeError, ValueError) as error:
                raise DamagedRun(
                    f"The run {self.id} is damaged ({summary_of(error)}). Restore it from a backup."
                ) from None
        return super().new_steps(known)

    def new_records(self) -> list[Any]:
        were_given, self._are_given = self._are_given, True
        return [] if were_given else self._records or []

    def whole_journal(self) -> tuple[list[Any], list[bytes]]:
        return self._records or [], self._all_parts

    def channels_as_written(self, step: Step, task_id: str) -> list[str]:
        return []  # a copied thread has lost that order

    def _read_journal(self) -> list[Any]:
        database, own = self.database, "WHERE thread_id = ? ORDER BY number"
        self._bodies = dict(database.query(f"SELECT number, body FROM loopscope_items {own}", [self.id]))
        rows = database.query(f"SELECT number, kind, body FROM loopscope_records {own}", [self.id])
        records = [self._record(number + 1, kind, json.loads(body)) for number, kind, body in rows]
        if (run := older_run(database, self.id)) and RECORDED in run.origin:
            records.append(journal.RecordingText(ref_of(self.splitter.link(self._bodies[0]))))
        return records

    def _ref(self, number: int) -> Ref:
        if number not in self._refs:
            self._refs[number] = ref_of(self.splitter.of_json(json.loads(self._bodies[number])))
        return self._refs[number]

    def _record(self, id: int, kind: str, old: dict[str, Any]) -> Any:
        numbered = {name: self._ref(old[name]) for name in _ITEM_FIELDS if type(old.get(name)) is int}
        fields = {**old, **numbered}
        if kind in _UNCHANGED:
            return _UNCHANGED[kind](**fields)
        fields |= {
            "id": id,
            "status": "error" if old.get("error") else "waiting" if "asked" in numbered else "ok",
        }
        if kind == "task":
            node, fields["status"] = old["node"], _ENDINGS[fields.pop("ended", "")]
            return NodeSpan(name=node, task=f"{node}:{fields.pop('task_id')}", **fields)
        if kind == "tool":
            fields["input"] = self._ref(old["input"])
            return ToolSpan(name=fields.pop("tool"), output=fields.pop("result", None), **fields)
        return self._model_span(fields, old)

    def _model_span(self, fields: dict[str, Any], old: dict[str, Any]) -> Span:
        counts = {name: fields.pop(name, None) for name in ("input_tokens", "output_tokens")}
        reply = {} if old.get("reply") is None else json.loads(self._bodies[old["reply"]])
        said = reply.get("response_metadata") or {}
        links = [link_to(self._ref(number)) for number in unpack(old["input"])]
        fields["input"] = ref_of(self.splitter.link(links))
        return ModelSpan(
            name=fields.pop("model"),
            output=fields.pop("reply", None),
            tokens=tokens_in(reply.get("usage_metadata") or {name: n for name, n in counts.items() if n}),
            answered_as=str(said.get("model_name") or ""),
            provider=str(said.get("model_provider") or ""),
            **fields,
        )
