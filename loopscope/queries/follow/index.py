"""A run's spans, states and writes as contents. It grows with the run, and reads nothing twice."""

from collections import defaultdict
from dataclasses import dataclass, field

from loopscope.history.history import History
from loopscope.model.channels import RESUME, RETURN, START, is_state_key
from loopscope.model.journal import Output
from loopscope.model.spans import Span
from loopscope.model.steps import Step
from loopscope.queries.follow.contents import Content, Contents, data_of, items_of, part_of
from loopscope.stores.own.thread import OwnThread

_VALUES = ("input", "output", "tools", "schema", "received", "effects", "asked")
# By task and key. The value is None where it is known only that the task wrote, as in a recording.
Writes = dict[str, list[tuple[str, Content | None]]]


@dataclass(frozen=True)
class StepContents:
    state: dict[str, Content]  # with the input, if the step has yet to take it in
    writes: Writes = field(default_factory=dict)  # of the tasks that ran from it, with their answers
    problem: str | None = None  # why the state cannot be read


class Index:
    def __init__(self, history: History) -> None:
        self.history = history
        self.contents = Contents(history.stored.parts)
        self.steps: dict[str, StepContents] = {}
        self.keys: set[str] = set()  # of the states of all its graphs
        self.printed: dict[str, list[tuple[str, Content]]] = defaultdict(list)  # kind and text, by task
        self._spans: dict[int, tuple[Span, dict[str, Content]]] = {}
        self._settled: set[str] = set()
        self._records = 0

    def catch_up(self, steps: list[Step], spans: dict[int, Span]) -> None:
        for step in steps:
            if step.id not in self._settled:
                if self.history.led_to(step):  # first, since until then more may be written
                    self._settled.add(step.id)
                self.steps[step.id] = self._read(step)
        for id, span in spans.items():
            if id not in self._spans or self._spans[id][0] is not span:
                self._spans[id] = span, self._values_of(span)
        records = self.history.journal.records[self._records :]
        self._records += len(records)
        for record in records:
            if isinstance(record, Output) and record.text:
                self.printed[record.task_id].append((record.kind, self.contents.of(record.text)))
        self.contents.note_secrets()

    def values(self, span: Span) -> dict[str, Content]:
        """By the names of its fields."""
        return self._spans[span.id][1]

    def _values_of(self, span: Span) -> dict[str, Content]:
        stored = {name: self.contents.stored(getattr(span, name, None)) for name in _VALUES}
        if effects := stored["effects"]:
            stored["effects"] = self.contents.of([self._effect(one) for _, one in items_of(effects)])
        stored["error"] = self.contents.of(span.error) if span.error else None
        return {name: content for name, content in stored.items() if content}

    def _effect(self, effect: Content) -> Content:
        """A tool's write is a key and a value, and the key may say that the value is a secret."""
        match [one for _, one in items_of(part_of(effect, "wrote"))]:
            case [key, value]:
                return self.contents.named(data_of(key), value)
        return effect

    def _read(self, step: Step) -> StepContents:
        contents, thread = self.contents, self.history.stored
        state: dict[str, Content | None]
        if isinstance(thread, OwnThread) and (refs := thread.channel_refs(step)) is not None:
            state, problem = {key: contents.stored(refs[key]) for key in refs if _is_shown(key)}, None
        else:
            snapshot = self.history.snapshot(step)
            state, problem = {key: contents.of(one) for key, one in snapshot.values.items()}, snapshot.problem
        self.keys.update(state)
        named = {key: contents.named(key, content) for key, content in state.items() if content}
        return StepContents(named, self._writes(step), problem)

    def _writes(self, step: Step) -> Writes:
        history, contents, thread = self.history, self.contents, self.history.stored
        writes: Writes = defaultdict(list)
        if isinstance(thread, OwnThread):
            rows = thread.writes_at(step.id)
            known = [(task, key, contents.stored(ref)) for _, task, key, ref in rows if _is_written(key)]
        else:  # before LangGraph 0.5, a node also wrote to a channel of its own name
            keys = {task.id: (*task.keys, RESUME) for task in history.tasks(step)}
            known = [
                (task, key, contents.of(value))
                for task, key, value in history.writes(step)
                if _is_written(key) and key in keys.get(task, [key])
            ]
        if not history.has_checkpoints:
            known += [(task.id, key, None) for task in history.tasks(step) for key in task.keys]
        for task_id, key, content in known:
            writes[task_id].append((key, content and contents.named(key, content)))
        return dict(writes)


def _is_shown(channel: str) -> bool:
    return channel == START or is_state_key(channel)


def _is_written(channel: str) -> bool:
    return channel == RESUME or (is_state_key(channel) and channel != RETURN)
