"""One thread's tree of checkpoints. State is loaded only when it is asked for."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from loopscope.drivers.driver import LoadedGraph
from loopscope.history.journal import Journal
from loopscope.history.older import translate
from loopscope.history.sends import never_run, unproven_sends
from loopscope.history.state import shown_snapshot
from loopscope.history.task_ids import with_paths
from loopscope.history.task_reader import TaskReader
from loopscope.history.tasks import Task
from loopscope.model.channels import (
    HANDLER_PATH,
    PULL_PATH,
    START,
    ids_of_other_writers,
)
from loopscope.model.commands import Command, ComputeChannels, StepRef
from loopscope.model.errors import LoopscopeError, StorageError
from loopscope.model.shape import GraphShape
from loopscope.model.spans import Ref
from loopscope.model.steps import Step
from loopscope.model.storage import Address
from loopscope.stores.database import Database
from loopscope.stores.decoders import ClassDecoder, DisplayDecoder
from loopscope.stores.lookup import thread_in
from loopscope.stores.own.service import StoreService
from loopscope.stores.own.thread import OwnThread
from loopscope.stores.thread import StoredThread, WriteRow
from loopscope.values.joiner import Joiner
from loopscope.values.snapshots import Snapshot

_SNAPSHOTS_KEPT = 16
_COMPUTE_SECONDS = 10.0  # a worker that is stuck must not keep the page from showing the run


class History:
    """Owns what is known of one run: its tree of steps, their tasks, and the state of a few of them."""

    has_checkpoints = True
    is_running = False  # its source says that another process is running it now
    drawn_shape: GraphShape | None = None  # what a source that lacks the graph can tell, to draw it by
    cut_off: Mapping[str, str] = {}  # why a turn ended at the step with that id, if only its source can tell
    why_no_recording = ""  # if what its source gives is too little to write a recording from
    limits = ""  # what its source has not told of it, in words for the user

    def __init__(
        self,
        database: Database,
        thread_id: str,
        graph: LoadedGraph | None = None,
        stored: StoredThread | None = None,
    ) -> None:
        self.database = database
        self.thread_id = thread_id
        self.graph = graph
        self.shape = graph.shape if graph else None
        self.stored = stored or thread_in(database, thread_id)
        self.journal = Journal(self.stored)
        self.order: list[Step] = []  # as they became known; a parent before its children
        self.revised: list[Step] = []  # each time that its source has said something new of a known step
        self._decoder = DisplayDecoder()
        self.reader = self.stored.saver(self._decoder)
        self._lock = threading.RLock()
        self._steps: dict[str, Step] = {}
        self._followers: dict[str | None, list[Step]] = defaultdict(list)
        self._owned: dict[str | None, list[Step]] = defaultdict(list)
        self._latest: dict[str, Step] = {}
        self._snapshots: OrderedDict[str, Snapshot] = OrderedDict()
        self._next: dict[str, tuple[str, ...]] = {}
        self._open_ended: set[str] = set()
        self._ignored: dict[str, dict[int, str]] = {}
        self._doubted: dict[str, tuple[str, ...]] = {}
        self._tasks: dict[str, list[Task]] = {}
        self._shapes: dict[tuple[str, str | None], GraphShape] = {}

    @property
    def own(self) -> OwnThread:
        """For a run that is being written to."""
        assert isinstance(self.stored, OwnThread)
        return self.stored

    @cached_property
    def store(self) -> StoreService:
        return StoreService(self.own)

    def refresh(self) -> None:
        """Read the steps and records that are in the database and not yet here."""
        new = self.stored.new_steps(self._steps)
        with self._lock:
            for step in new:
                self.add(step)
            for id in (*self._open_ended, *self._doubted):  # what has been written since may tell more
                self._snapshots.pop(id, None)
                self._next.pop(id, None)
                self._tasks.pop(self.step(id).parent or "", None)  # they hold what each one started
            self._open_ended.clear()
            self._doubted.clear()
        self.journal.refresh()

    def add(self, step: Step) -> None:
        with self._lock:
            if step.id not in self._steps:
                self._steps[step.id] = step
                self._followers[step.parent].append(step)
                self._owned[step.owner].append(step)
                self._latest[step.namespace] = step
                self.order.append(step)

    def use(self, graph: LoadedGraph) -> None:
        self.graph = graph
        self.use_shape(graph.shape)

    def use_shape(self, shape: GraphShape) -> None:
        """By itself, for a graph that only an attached program has."""
        with self._lock:
            self.shape = shape
            self._shapes.clear()
            self._snapshots.clear()

    # The tree

    def __contains__(self, checkpoint_id: object) -> bool:
        return checkpoint_id in self._steps

    def step(self, checkpoint_id: str) -> Step:
        if checkpoint_id not in self._steps:
            raise LoopscopeError(
                f"This run has no checkpoint {checkpoint_id!r}. Use the id of one of its stops."
            )
        return self._steps[checkpoint_id]

    def head(self, namespace: str = "") -> Step:
        if self.journal.turns and not self.order:
            raise LoopscopeError(
                f"The run {self.thread_id} has no steps: it ended, or waits, before its first. "
                "`loopscope show` has what is known of it."
            )
        if namespace not in self._latest:
            raise LoopscopeError(f"{self.database.label} has no thread {self.thread_id!r}. Check the id.")
        return self._latest[namespace]

    def parent(self, step: Step) -> Step | None:
        return self._steps.get(step.parent or "")

    def owner(self, step: Step) -> Step | None:
        return self._steps.get(step.owner or "")

    def enclosing(self, step: Step) -> list[Step]:
        """The step itself, then the step of each graph around it."""
        owner = self.owner(step)
        return [step, *self.enclosing(owner)] if owner else [step]

    def root_of(self, step: Step) -> Step:
        return self.enclosing(step)[-1]

    def followers(self, step: Step) -> list[Step]:
        return self._followers.get(step.id, [])

    def led_to(self, step: Step) -> Step | None:
        """The step that running this one's tasks led to."""
        return next((later for later in self.followers(step) if later.source == "loop"), None)

    def ancestors(self, step: Step | None) -> Iterator[Step]:
        """The step itself, then each one before it on its branch."""
        while step:
            yield step
            step = self.parent(step)

    def branch(self, step: Step) -> list[Step]:
        return list(self.ancestors(step))[::-1]

    def tips(self) -> list[Step]:
        return [step for step in self.order if not step.namespace and not self.followers(step)]

    def children(self, step: Step) -> list[Step]:
        """Every step of the subgraph runs that this step's tasks started."""
        return list(self._owned.get(step.id, ()))

    def child_heads(self, step: Step) -> list[Step]:
        """The latest step of each of those runs."""
        return list({child.namespace: child for child in self.children(step)}.values())

    # State

    def names_classes(self) -> bool:
        """Whether an object of the user's classes has been met so far."""
        return self._decoder.has_met_classes

    def snapshot(self, step: Step) -> Snapshot:
        """For display only: the user's types arrive as their fields, and objects are shared."""
        with self._lock:
            if step.id in self._snapshots:
                self._snapshots.move_to_end(step.id)
                return self._snapshots[step.id]
        try:
            snapshot = self._snapshot_of(step, self._read(self.reader, step), self.reader)
        except Exception as error:  # one bad blob must not hide the other steps
            if explained := self.database.explain(error):
                raise explained from None
            known = isinstance(error, StorageError)
            snapshot = Snapshot(
                problem=str(error) if known else f"This checkpoint cannot be decoded: {error!r}"
            )
        with self._lock:
            self._snapshots[step.id] = snapshot
            self._next[step.id] = snapshot.next
            if snapshot.open_ends:
                self._open_ended.add(step.id)
            if len(self._snapshots) > _SNAPSHOTS_KEPT:
                self._snapshots.popitem(last=False)
        return snapshot

    def _without_early_joins(self, step: Step, snapshot: Snapshot) -> Snapshot:
        """LangGraph fills a join in place and saves in the background, so it may store one full too soon."""
        paths = self.stored.task_paths(step.id) if snapshot.joined and self.led_to(step) else None
        if paths and "" in paths:
            paths = {row.task_path for row in with_paths(step, snapshot, self._rows_of_tasks(step))}
        if not paths or "" in paths:
            return snapshot
        early = {node for node in snapshot.joined if PULL_PATH + node not in paths}
        sent = len(snapshot.sends)
        kept = (node for node in snapshot.next[sent:] if node not in early)
        return replace(snapshot, next=(*snapshot.next[:sent], *kept))

    def _read(self, reader: BaseCheckpointSaver[str], step: Step) -> CheckpointTuple:
        saved = reader.get_tuple(self.address(step).config)
        if saved is None:
            raise StorageError("This checkpoint was deleted from the database. Open another run.")
        return saved

    def _snapshot_of(self, step: Step, saved: CheckpointTuple, reader: BaseCheckpointSaver[str]) -> Snapshot:
        shape = self._shape_of(step, saved.checkpoint["channel_versions"])

        def compute(keys: list[str]) -> Any:
            return self.ask(ComputeChannels(self._ref(step, shape), keys), _COMPUTE_SECONDS)

        today = translate(self, reader, step, saved)
        whole, can_ask = (
            self.stored.whole_values(step, reader),
            self.graph and isinstance(self.stored, OwnThread),
        )
        snapshot = shown_snapshot(reader, today.saved, step, shape, whole, compute if can_ask else None)
        if today.signals or today.open_ends:
            snapshot = replace(snapshot, signals=today.signals, open_ends=today.open_ends)
        unproven = unproven_sends(self, step, snapshot, shape, saved.checkpoint["versions_seen"])
        ignored = unproven if shape else never_run(self, reader, step, unproven)
        if unproven and not (shape or self.led_to(step)):
            self._doubted[step.id] = tuple(dict.fromkeys(unproven.values()))
        return self._without_early_joins(step, self._without_ignored_sends(step, snapshot, ignored))

    def _without_ignored_sends(self, step: Step, snapshot: Snapshot, ignored: dict[int, str]) -> Snapshot:
        if not ignored:
            return snapshot
        self._ignored[step.id] = ignored
        return replace(
            snapshot,
            next=tuple(node for n, node in enumerate(snapshot.next) if n not in ignored),
            sends=tuple(send for n, send in enumerate(snapshot.sends) if n not in ignored),
            ignored=ignored,
        )

    def shown(self, ref: Ref) -> Any:
        """What a span was given or gave back, in the form of a snapshot's values. It is shared too."""
        return self._shown.value(ref)

    @cached_property
    def _shown(self) -> Joiner:
        return Joiner(self.stored.parts, DisplayDecoder())

    def with_classes(self, step: Step) -> tuple[Snapshot, list[tuple[str, str, Any]]]:
        """The state, in which the user's types are stand-ins, and the task, key and value of each write."""
        saved = self._read(self._class_reader, step)
        return self._snapshot_of(step, saved, self._class_reader), list(saved.pending_writes or ())

    def writes(self, step: Step) -> list[tuple[str, str, Any]]:
        """The task, key and value of each. Empty if they cannot be decoded: the snapshot then says why."""
        try:
            return list(self._read(self.reader, step).pending_writes or ())
        except (ValueError, NotImplementedError, StorageError):
            return []

    @cached_property
    def _class_reader(self) -> BaseCheckpointSaver[str]:
        return self.stored.saver(ClassDecoder())

    def ask(self, command: Command, seconds: float | None = None) -> Any:
        """Put a command to the runtime that has the graph. It reads what it needs from this database."""
        assert self.graph
        return self.graph.driver.ask(command, self.store, seconds)

    def address(self, step: Step) -> Address:
        return Address(self.thread_id, step.namespace, step.id)

    def ref(self, step: Step) -> StepRef:
        """How a command names a step."""
        return self._ref(step, self.shape_of(step))

    def _ref(self, step: Step, shape: GraphShape | None) -> StepRef:
        assert self.graph
        number = shape.number if shape else None
        return StepRef(self.graph.number, number, self.address(step), step.delta_keys)

    def shape_of(self, step: Step) -> GraphShape | None:
        """The graph that made a step, if its code is loaded and can be told from its siblings."""
        if not step.namespace:
            return self.shape
        if self.shape and (step.namespace, step.owner) not in self._shapes:
            self.snapshot(step)
        return self._shapes.get((step.namespace, step.owner))

    def _shape_of(self, step: Step, channels: Any) -> GraphShape | None:
        owner = self.owner(step)
        outer = self.shape_of(owner) if owner else None
        if owner and outer and (child := outer.child(step.path[len(owner.path)], channels, step.agent_name)):
            self._shapes[step.namespace, step.owner] = child
        return self._shapes.get((step.namespace, step.owner)) if step.namespace else self.shape

    def next(self, step: Step) -> tuple[str, ...]:
        return self._next[step.id] if step.id in self._next else self.snapshot(step).next

    def ignored_sends(self, step: Step) -> dict[int, str]:
        """The Sends to what is no node, by their position. Its state must have been read."""
        return self._ignored.get(step.id, {})

    def doubted(self, step: Step) -> tuple[str, ...]:
        """Those of the next nodes that only a Send names, so that they may not exist."""
        self.snapshot(step)
        return self._doubted.get(step.id, ())

    def ran(self, step: Step) -> tuple[str, ...]:
        """The nodes whose work made this step. Empty for an input, an edit or a rerun."""
        parent = self.parent(step)
        # With durability="exit" the steps in between were never stored.
        if step.source != "loop" or parent is None or parent.number + 1 != step.number:
            return ()
        if (known := self._next.get(parent.id)) is not None:
            return known
        paths = [path for path in self.stored.task_paths(parent.id) if HANDLER_PATH not in path]
        if paths and all(path.startswith(PULL_PATH) for path in paths):
            return tuple(sorted(path.removeprefix(PULL_PATH) for path in paths))
        return self.next(parent)

    def is_shown(self, step: Step) -> bool:
        """An input checkpoint is only the raw input; the step after it shows the same thing applied."""
        after = self.led_to(step) if step.source == "input" else None
        return after is None or self.ran(after) != (START,)

    # Writes

    def tasks(self, step: Step) -> list[Task]:
        """The tasks that have run, failed or asked a question from this step."""
        return [task for task in self.tasks_and_calls(step) if task.node]

    def tasks_and_calls(self, step: Step) -> list[Task]:
        """Those, and the calls of @task functions that they made."""
        if step.id in self._tasks:
            return self._tasks[step.id]
        settled, rows = self.led_to(step) is not None, self._rows_of_tasks(step)
        if not all(row.task_path for row in rows):
            rows = with_paths(step, self.snapshot(step), rows)
        tasks = TaskReader(self, step).read(rows)
        if settled and sum(bool(task.node) for task in tasks) >= len(self.next(step)):
            self._tasks[step.id] = tasks
        return tasks

    def _rows_of_tasks(self, step: Step) -> list[WriteRow]:
        """Only a task has a path. Without one it takes the other writers' ids, which are slow to make."""
        rows = self.stored.writes(step)
        return [row for row in rows if row.task_path or row.task_id not in ids_of_other_writers(step.id)]
