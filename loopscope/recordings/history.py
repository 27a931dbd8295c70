"""A recording as a history. Its steps are read straight from the file, with no checkpoints behind them."""

import json
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

from langgraph.types import Interrupt, Send

from loopscope.analysis.prices import cost_of
from loopscope.analysis.traces.forms import Message, value_of
from loopscope.analysis.traces.trace import TracedCall, TraceStep
from loopscope.history.history import History
from loopscope.history.tasks import Task, Trigger
from loopscope.model import channels, journal
from loopscope.model.errors import LoopscopeError, summary_of
from loopscope.model.namespaces import Namespace
from loopscope.model.spans import ModelSpan, OutsideSpan, Ref, ToolSpan, tokens_in
from loopscope.model.steps import Step
from loopscope.stores.database import Database
from loopscope.stores.thread import StoredThread
from loopscope.values.exact import to_text
from loopscope.values.snapshots import Snapshot
from loopscope.values.tree import link_to, ref_of


class RecordedHistory(History):
    """Owns each step's state and tasks. `database` is the one that lists it, and is never read."""

    has_checkpoints = False

    def __init__(self, database: Database, thread_id: str, steps: list[TraceStep], file: str) -> None:
        super().__init__(database, thread_id, stored=StoredThread(database, thread_id))
        self.traced = steps
        self.states: dict[str, tuple[dict[str, Any], TraceStep | None, list[str]]] = {}
        self.ran_from: dict[str, list[Task]] = {}
        self.ids = count(1)
        self._refs: dict[int, tuple[Any, Ref]] = {}  # by the id of the data, which is kept with it
        self._read_states: dict[str, Snapshot] = {}
        try:
            _GraphReader(self, Namespace(""), {}).read(steps)
        except Exception as error:  # an edited file may hold steps that no run could have had
            raise LoopscopeError(
                f"The steps of {file} cannot be shown ({summary_of(error)}). "
                "Restore it from version control, or record the run again."
            ) from None
        self.journal.note_key_names([])

    def snapshot(self, step: Step) -> Snapshot:
        if step.id not in self._read_states:
            self._read_states[step.id] = self._state_at(step)
        return self._read_states[step.id]

    def _state_at(self, step: Step) -> Snapshot:
        stored, traced, awaited = self.states[step.id]
        upcoming = tuple(traced.next) if traced else (channels.START,)
        known = [*stored, *(channels.TO_NODE + node for node in (*upcoming, *awaited))]
        self._shape_of(step, known)
        values = {key: self.value(value) for key, value in stored.items()}
        # Which keys were written is not recorded for every step, so all count as written.
        return Snapshot(
            values, upcoming, sends_of(traced) if traced else (), versions=dict.fromkeys(known, step.id)
        )

    def value(self, data: Any) -> Any:
        """Steps share their messages, as those of a stored run do."""
        if type(data) is list:
            return list(map(self.value, data))
        is_a_message = isinstance(data, Message) and data["type"] != "remove"
        return self.journal.message(self.ref_of(data)) if is_a_message else value_of(data)

    def ref_of(self, data: Any) -> Ref:
        if id(data) not in self._refs:
            body = to_text(value_of(dict(data))) if isinstance(data, Message) else json.dumps(data)
            self._refs[id(data)] = data, self.journal.store(body)
        return self._refs[id(data)][1]

    def use_shape(self, shape: Any) -> None:
        super().use_shape(shape)
        self._read_states.clear()

    def with_classes(self, step: Step) -> tuple[Snapshot, list[tuple[str, str, Any]]]:
        return self.snapshot(step), self.writes(step)

    def writes(self, step: Step) -> list[tuple[str, str, Any]]:
        """Only answers are known by their task."""
        tasks = self.tasks_and_calls(step)
        return [(task.id, channels.RESUME, list(task.answers)) for task in tasks if task.answers]

    def tasks_and_calls(self, step: Step) -> list[Task]:
        return self.ran_from.get(step.id, [])


def sends_of(step: TraceStep) -> tuple[Send, ...]:
    return tuple(Send(node, value_of(sent)) for node, sent in zip(step.next, step.sent))


class _GraphReader:
    """Owns where one graph or subgraph has got to."""

    def __init__(self, history: RecordedHistory, namespace: Namespace, parents: dict[str, str]) -> None:
        self._history = history
        self._namespace = namespace
        self._parents = parents
        self._last = ""
        self._before = TraceStep(-2, state={})

    def read(self, steps: list[TraceStep]) -> None:
        for step in steps:
            if step.by == "input" and step.state is not None and step.step == self._before.step + 1:
                # No step has taken this input in. An @entrypoint runs straight from it.
                self._add_step("input", step.step, {**step.state, channels.START: step.input}, step)
                continue
            if step.by == "input":
                self._add_step(
                    "input", step.step - 1, {**(self._before.state or {}), channels.START: step.input}
                )
                self._add_work(replace(step, ran=[channels.START]), sent=0)
            elif step.by == "nodes":
                self._add_work(step, len(self._before.sent))
            if step.state is not None:
                self._add_step("update" if step.by == "edit" else "loop", step.step, step.state, step)

    def _new_id(self) -> str:
        return f"recorded-{next(self._history.ids):08}"

    def _add_step(
        self, source: str, number: int, state: dict[str, Any], traced: TraceStep | None = None
    ) -> None:
        id, metadata = self._new_id(), {"source": source, "step": number, "parents": self._parents}
        # A join or a deferred node is led to and is not next. Without this it would read as no node.
        is_sound = traced and not any(one.code == "unknown_node" for one in traced.findings)
        awaited = (
            [node for targets in traced.routes.values() for node in targets] if traced and is_sound else []
        )
        self._history.states[id] = state, traced, awaited
        self._history.add(Step.from_metadata(id, self._namespace, self._last or None, metadata))
        self._last, self._before = id, traced or self._before

    def _add_work(self, step: TraceStep, sent: int) -> None:
        assert self._last, "work before any state"
        graphs, tasks = list(step.graphs), []
        for position, node in enumerate(step.ran):
            id, is_last = self._new_id(), node not in step.ran[position + 1 :]
            own = [graph for graph in graphs if graph.node == node][: None if is_last else 1]
            graphs = [graph for graph in graphs if not any(graph is one for one in own)]
            for number, graph in enumerate(own):
                inner = Namespace(self._namespace.task(node, id) + f"|{number}" * bool(number))
                _GraphReader(self._history, inner, {**self._parents, self._namespace: self._last}).read(
                    graph.steps
                )
            path = (
                f"{channels.PUSH_PATH}{position:010}, False" if position < sent else channels.PULL_PATH + node
            )
            tasks.append(self._task(step, position, id, path, is_last=is_last))
        self._history.ran_from[self._last] = [
            one for one in tasks if one.finished or one.interrupts or one.error
        ]
        for call in step.calls:
            self._add_call(call, tasks)
        if error := step.error:
            self._history.journal.add(
                journal.Failure(self._last, error.kind, error.message, [error.node], [])
            )

    def _task(self, step: TraceStep, position: int, id: str, path: str, *, is_last: bool) -> Task:
        """Only which keys and nodes it wrote to is known, and not with what."""
        node, old, state = step.ran[position], self._before.state or {}, step.state
        changed = [key for key, value in (state or {}).items() if key not in old or old[key] != value]
        keys = dict.fromkeys(one.key for one in step.wrote if one.node == node) if step.wrote else changed
        sends, targets = step.next[: len(step.sent)], step.routes.get(node, step.next)
        triggers = [Trigger(one, "send" if one in sends else "signal", n) for n, one in enumerate(targets)]
        askers = list(dict.fromkeys(one.task for one in step.questions if one.node == node))
        asker = askers[step.ran[:position].count(node) :][:1]
        asked = [one for one in step.questions if one.node == node and [one.task] == asker]
        for number, one in enumerate(asked):
            self._history.journal.add(
                journal.Asked(self._last, id, number, self._history.ref_of(one.question))
            )
        error = step.error if step.error and step.error.node == node and is_last else None
        return Task(
            id,
            node,
            path,
            () if state is None else tuple(keys),
            () if state is None else tuple(triggers),
            tuple(Interrupt(value_of(one.question), id=id) for one in asked[-1:]),
            f"{error.kind}: {error.message}" if error else None,
            finished=state is not None and not error,
            handled=False,
            answers=tuple(value_of(answer) for one in asked for answer in one.answer),
        )

    def _add_call(self, call: TracedCall, tasks: list[Task]) -> None:
        history, raised = self._history, call.raised
        known: dict[str, Any] = {
            "id": next(history.ids),
            "checkpoint_id": self._last,
            "node": call.node,
            "started": history.journal.elapsed(),
            "seconds": call.ms / 1000,
            "status": "error" if raised or call.was_refused else "waiting" if call.asked else "ok",
            "error": raised and f"{raised['class'].rpartition(':')[2]}: {raised['message']}",
            "raised": history.ref_of(raised) if raised else None,
            "output": None if call.result is None else history.ref_of(call.result),
            "place": call.place.split("/"),
        }
        # The label of a task that a Send started has the position of that Send.
        labelled = {f"{task.node}[{position}]": task for position, task in enumerate(tasks)}
        label = next((one for one in reversed(known["place"]) if one.partition("[")[0] == call.node), "")
        if task := labelled.get(label):
            known["task"] = self._namespace.task(task.node, task.id)
        if call.outside:
            span_of = partial(OutsideSpan, kind=call.outside, name=call.name or "")
            history.journal.add(span_of(input=history.ref_of(call.input), **known))
            return
        if call.tool:
            known |= {"call_id": call.id, "ran_a_graph": call.runs_a_graph}
            history.journal.add(ToolSpan(name=call.tool, input=history.ref_of(call.input), **known))
            return
        reply, links = call.result or {}, [link_to(history.ref_of(message)) for message in call.input]
        span = ModelSpan(
            name=call.model or "",
            input=ref_of(history.stored.splitter.link(links)),
            tools=history.ref_of(call.tools) if call.tools else None,
            tokens=tokens_in(reply.get("usage_metadata")),
            answered_as=str((reply.get("response_metadata") or {}).get("model_name") or ""),
            **known,
        )
        history.journal.add(span.changed(cost=cost_of(span)))
