"""A server's thread as a history. Its steps are the states that the server gives, with no checkpoints."""

import ast
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from langchain_core.messages import BaseMessage

from loopscope.analysis.findings import Findings
from loopscope.compat.releases import question_of
from loopscope.history.history import History
from loopscope.history.older import error_text
from loopscope.history.tasks import Task, Trigger
from loopscope.model.channels import ROOT, START, UNKNOWN_NODE
from loopscope.model.errors import DamagedRun, StorageError
from loopscope.model.journal import Failure
from loopscope.model.namespaces import Namespace
from loopscope.model.steps import Step
from loopscope.sources.agent_server.graph import DrawnGraph, Path, graphs_in
from loopscope.sources.agent_server.reader import SLOWEST_ASKED, ThreadReader
from loopscope.sources.agent_server.records import ServerTask, State, Thread
from loopscope.sources.agent_server.schedule import NOTHING, Schedule, schedule_of, triggers_of
from loopscope.sources.agent_server.server import MOST_A_PAGE, AgentServer, NotOnServer, Refused, ServerFailed
from loopscope.stores.thread import StoredThread
from loopscope.values.messages import dumped_message, is_dumped_message
from loopscope.values.plain import counted
from loopscope.values.snapshots import Snapshot

# A page asks for news far more often than a shared server should be asked.
_BUSY_SECONDS, _IDLE_SECONDS = 1.0, 3.0
_REPR = re.compile(r"(\w+)\((.*)\)", re.DOTALL)
_MAY_GO_ON = "It is unknown whether a node runs next. The server does not list every task."
CANCELLED = "It was cancelled on the server."
_NO_CAUSE = "The server says that this run ended with the status {}, and has not kept the cause."


class ServerHistory(History):
    """Owns what has been read of one thread. Values are as the server gives them: JSON, and messages."""

    has_checkpoints = False
    why_no_recording = (
        "A server gives neither a thread's checkpoints nor its model and tool calls. Open it on the page, "
        "choose Copy to my runs, and record the copy."
    )

    def __init__(self, server: AgentServer, thread: Thread) -> None:
        super().__init__(server, thread.thread_id, stored=StoredThread(server, thread.thread_id))
        self.server = server
        self.thread = thread
        self._states = ThreadReader(server, thread.thread_id)
        self._graphs: dict[Path, DrawnGraph] = {}
        self._why_no_graph = ""
        self._schedules: dict[str, Schedule] = {}
        self._read_states: dict[str, Snapshot] = {}
        self._messages: dict[int, tuple[Any, BaseMessage]] = {}  # by the id of the data, kept with it
        self._problem: Exception | None = None
        self.findings = Findings(self)
        self._take(thread)
        self._asked_at = time.monotonic()

    # Reading

    def refresh(self) -> None:
        """Between two looks at the server, the failure of the last one stands."""
        if time.monotonic() - self._asked_at >= (_BUSY_SECONDS if self.is_running else _IDLE_SECONDS):
            try:
                thread = self.server.thread(self.thread_id)
                if thread.status == "busy" or thread != self.thread:
                    self._take(thread)
                self._problem = None
            except NotOnServer:
                self._problem = StorageError("This thread is no longer on the server. Open another.")
            except (StorageError, DamagedRun) as error:
                self._problem = error
            self._asked_at = time.monotonic()
        if self._problem:
            raise StorageError(str(self._problem))

    def _take(self, thread: Thread) -> None:
        """`thread` was read first, so the states are at least as new as its status."""
        if thread.graph and not (self._graphs or self._why_no_graph):
            self._read_graph(thread)
        try:
            changed = self._states.read()
        except (NotOnServer, ServerFailed) as error:
            raise DamagedRun(
                f"The server cannot give this thread's steps. It needs the graph {thread.graph} for that, so "
                f"check that it still serves it. {error}"
            ) from None
        with self._lock:
            revised = [self.step(id) for one in changed for id in (one.id, one.parent) if id and id in self]
            if thread != self.thread and self.order:
                revised.append(self.head())
            self.thread, self.is_running = thread, thread.status == "busy"
            for state in changed:
                place = state.checkpoint
                self.add(
                    Step.from_metadata(state.id, place.checkpoint_ns, state.parent, state.metadata or {})
                )
            for step in self.order if changed or revised else ():
                self._schedules[step.id] = self._schedule(step)
            self.limits = self._limits()
            self._read_states.clear()
            self._tasks.clear()
            for step in dict.fromkeys(revised):
                self.journal.withdraw_failure(step.id)  # it may have been run again
                self.revised.append(step)
        if changed or revised:
            self._note_failures()

    def _read_graph(self, thread: Thread) -> None:
        assistant = str((thread.metadata or {}).get("assistant_id") or thread.graph)
        try:
            self._graphs = graphs_in(self.server.drawing(assistant))
            self.drawn_shape = self._graphs.get((), DrawnGraph()).shape(thread.graph)
        except (NotOnServer, Refused, ServerFailed) as error:
            self._why_no_graph = f"Only the edges that it took are drawn. {error}"

    def _schedule(self, step: Step) -> Schedule:
        before, after = self.parent(step), self.led_to(step)
        goes_on = True if after and after.number == step.number + 1 else None
        if step is self._latest.get(""):
            goes_on = {"idle": False, "interrupted": True}.get(self.thread.status)
        return schedule_of(
            step.id,
            self.state(step).tasks,
            self._schedules.get(step.parent or "", NOTHING),
            self._graph_of(step),
            ran=bool(before and step.source == "loop" and before.number + 1 == step.number),
            goes_on=goes_on,
        )

    def _note_failures(self) -> None:
        """A run that is cancelled or fails outside any task, as at the recursion limit, leaves no trace."""
        ends = [one for one in self.order if not (one.namespace or self.led_to(one))]
        unexplained, cancelled = [], [self.head()] if ends and self.thread.was_cancelled else []
        for step in (one for one in ends if self.journal.last_failure(one.id) is None):
            tasks, error = self.tasks(step), self.thread.error
            if raised := [task for task in tasks if task.raised]:
                kind, _, message = (raised[0].error or "").partition(": ")
                self._fail(step, kind, message, raised)
            elif step is self.head() and self.thread.status == "error" and isinstance(error, dict):
                self._fail(step, str(error.get("error") or ""), str(error.get("message") or ""), [])
            elif self.next(step) and not any(task.interrupts for task in tasks):
                unexplained += [step] * (step is not self.head() or self.thread.status == "error")
        if unexplained:
            with suppress(Refused):
                runs = self.server.runs(self.thread_id, limit=MOST_A_PAGE, select=["run_id", "status"])
                statuses = {run.run_id: run.status for run in runs}
                for step in unexplained:
                    status = statuses.get(str(self.metadata(step).get("run_id")))
                    if status in ("error", "timeout"):
                        self._fail(step, "", _NO_CAUSE.format(status), [])
                    elif status == "interrupted":  # a run that pauses or asks has the status success
                        cancelled.append(step)
        self.cut_off = {step.id: CANCELLED for step in cancelled}

    def _fail(self, step: Step, kind: str, message: str, tasks: list[Task]) -> None:
        self.journal.add(Failure(step.id, kind, message, [task.node for task in tasks], []))

    # What the server gave

    def state(self, step: Step) -> State:
        return self._states.states[step.id]

    def schedule(self, step: Step) -> Schedule:
        with self._lock:
            return self._schedules[step.id]

    @cached_property
    def fixed_targets(self) -> dict[str, list[str]] | None:
        """Of each node of the root graph. None if the server has not given that graph."""
        graph = self._graphs.get(())
        return {node: graph.fixed_targets(node) for node in (START, *graph.nodes)} if graph else None

    def metadata(self, step: Step) -> dict[str, Any]:
        return self.state(step).metadata or {}

    @cached_property
    def last_settings(self) -> dict[str, Any]:
        """What its newest run was started with, which has its config and context."""
        with suppress(StorageError):  # the page then says that only a checkpoint's settings are known
            runs = self.server.runs(self.thread_id, limit=1)
            return (runs[0].kwargs or {}) if runs else {}
        return {}

    def _limits(self) -> str:
        hidden = {node for one in self._schedules.values() for node in one.hidden} - {UNKNOWN_NODE}
        inside = {Namespace(name).path[-1] for name in self._states.undeclared}
        said = {
            f"The server leaves joins out of its history, so what {_names(hidden)} wrote, and any subgraph "
            "that it ran, are unknown.": hidden,
            f"The server reads the graph inside {_names(inside)} as if it were the graph around it, so keys "
            "and nodes that only the inner one has are missing.": inside,
            f"Subgraphs that the graph does not declare were looked for in the {SLOWEST_ASKED} slowest runs "
            f"of each node and tool, and not in {counted(self._states.unasked, 'other task')}.": (
                self._states.unasked
            ),
            self._why_no_graph: self._why_no_graph,
        }
        return " ".join(text for text, applies in said.items() if applies)

    # As a history

    def head(self, namespace: str = "") -> Step:
        if not self.order:
            raise StorageError(f"The thread {self.thread_id} has no steps yet. Open it once it has run.")
        return super().head(namespace)

    def next(self, step: Step) -> tuple[str, ...]:
        return self.schedule(step).nodes

    def snapshot(self, step: Step) -> Snapshot:
        with self._lock:
            if step.id not in self._read_states:
                self._read_states[step.id] = self._state_at(step)
            return self._read_states[step.id]

    def _state_at(self, step: Step) -> Snapshot:
        schedule, before = self.schedule(step), self.parent(step)
        values = {key: self.value(value) for key, value in keyed(self.state(step).values).items()}
        if schedule.nodes == (START,) and schedule.tasks[0].result is not None:
            values[START] = self.value(schedule.tasks[0].result)
        may_go_on = not schedule.tasks and self._may_have_hidden_tasks(step)
        ran = self.tasks(before) if before and self.ran(step) and (schedule.tasks or may_go_on) else []
        return Snapshot(
            values,
            schedule.nodes,
            arrivals=schedule.waiting_joins(self._graph_of(step)),
            versions=dict.fromkeys(values, step.id),  # unknown, so all count as written
            open_ends=tuple(task.node for task in ran if not task.triggers),
            unknown_next=_MAY_GO_ON * may_go_on,
        )

    def _may_have_hidden_tasks(self, step: Step) -> bool:
        """A subgraph that was read with another graph's nodes has surely ended only if its task has."""
        owner = self.owner(step)
        if owner is None or step.namespace not in self._states.undeclared:
            return False
        return not any(task.finished and task.hosts(step) for task in self.tasks(owner))

    def value(self, data: Any) -> Any:
        """With messages as objects, which steps share as those of a stored run do."""
        if type(data) is list:
            known = self._messages
            return [known[id(one)][1] if id(one) in known else self.value(one) for one in data]
        if type(data) is not dict:
            return data
        if not is_dumped_message(data):
            return {key: self.value(one) for key, one in data.items()}
        if id(data) not in self._messages:
            self._messages[id(data)] = data, dumped_message(data)
        return self._messages[id(data)][1]

    def with_classes(self, step: Step) -> tuple[Snapshot, list[tuple[str, str, Any]]]:
        return self.snapshot(step), self.writes(step)

    def writes(self, step: Step) -> list[tuple[str, str, Any]]:
        tasks = self.schedule(step).tasks
        return [(task.id, key, self.value(value)) for task in tasks for key, value in writes_of(task)]

    def tasks_and_calls(self, step: Step) -> list[Task]:
        with self._lock:
            if step.id not in self._tasks:
                tasks = (self._task(step, n, one) for n, one in enumerate(self.schedule(step).tasks))
                self._tasks[step.id] = [one for one in tasks if self._has_begun(step, one)]
            return self._tasks[step.id]

    def _has_begun(self, step: Step, task: Task) -> bool:
        is_at_work = self.is_running and self.root_of(step) is self.head()
        return bool(task.finished or task.error or task.interrupts or is_at_work or self.children(step))

    def _task(self, step: Step, position: int, task: ServerTask) -> Task:
        own, after, thread = self.schedule(step), self.led_to(step), self.thread
        finished, error, asked = bool(after) or task.result is not None, task.error, task.interrupts
        if not finished and self.root_of(step) is self.head():
            # A task keeps its last error and its last question. Only the thread says which still holds.
            if own.hidden == (task.name,):
                listed = {one.id for one in own.tasks}
                asked = [
                    one for id, some in (thread.interrupts or {}).items() if id not in listed for one in some
                ]
            if thread.status == "busy" or (error and asked):
                error = error if thread.status == "error" else None
                asked = asked if thread.status == "interrupted" else []
        # The run went on without its result, so an error handler took over, and its own edges were not taken.
        is_handled = bool(after and task.error and task.result is None)
        triggers: tuple[Trigger, ...] = ()
        if after and after.number == step.number + 1 and not is_handled:
            triggers = triggers_of(task.name, own, self.schedule(after), self._graph_of(step))
        return Task(
            task.id,
            task.name,
            task.stored_path(position),
            tuple(dict.fromkeys(key for key, _ in writes_of(task))),
            triggers,
            tuple(
                question_of(self.value(one.value), one.id or task.id, one.response_schema) for one in asked
            ),
            None if finished or not error else _as_raised(error_text(error)),
            finished,
            is_handled,
        )

    def _graph_of(self, step: Step) -> DrawnGraph:
        return self._graphs.get(step.path) or DrawnGraph()


def keyed(values: Any) -> dict[str, Any]:
    """A graph whose state is one value has no keys around it."""
    return values if isinstance(values, dict) else {} if values is None else {ROOT: values}


def writes_of(task: ServerTask) -> Iterator[tuple[str, Any]]:
    for key, value in keyed(task.result).items():
        is_several = isinstance(value, dict) and list(value) == ["$writes"]
        yield from ((key, one) for one in (value["$writes"] if is_several else [value]))


def _as_raised(error: str) -> str:
    """An exception's repr, as its class and message. A KeyError's message is the repr of its key."""
    if not (found := _REPR.fullmatch(error)):
        return error
    try:
        message = ast.literal_eval(found[2]) if found[1] != "KeyError" else found[2]
    except (ValueError, SyntaxError, MemoryError, RecursionError):
        message = None
    return f"{found[1]}: {message if isinstance(message, str) else found[2]}".removesuffix(": ")


def _names(nodes: set[str]) -> str:
    return " and ".join(sorted(nodes))
