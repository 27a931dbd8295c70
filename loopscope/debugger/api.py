"""The public Debugger."""

import uuid
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

from langgraph.pregel import Pregel

from loopscope.analysis.finding import Finding
from loopscope.debugger import commands
from loopscope.debugger.answers import answers_by_id
from loopscope.debugger.breakpoints import Breakpoint, Breakpoints, Kind, check_target
from loopscope.debugger.run import Run
from loopscope.debugger.stop import Stop
from loopscope.drivers.driver import LoadedGraph
from loopscope.drivers.in_process import use_graph
from loopscope.history.history import History
from loopscope.history.older_threads import why_not_resumable
from loopscope.model import edits
from loopscope.model.commands import CheckSettings
from loopscope.model.errors import LoopscopeError
from loopscope.sources.copies import copy_thread
from loopscope.sources.own_runs import open_runs
from loopscope.stores.checkpoints.tables import has_thread
from loopscope.stores.checkpoints.thread import CheckpointThread
from loopscope.stores.database import Database
from loopscope.stores.locations import Location
from loopscope.stores.own.runs import RunInfo, find_run, has_steps
from loopscope.values.messages import describe_input

_PLACE_KEYS = ("thread_id", "checkpoint_id", "checkpoint_ns")


class Debugger:
    """Steps through runs of a compiled graph. It never changes the graph or writes to its checkpointer."""

    def __init__(self, graph: Pregel, db: Location = None) -> None:
        """`db` is a SQLite path or a Postgres URL. None keeps the runs in memory."""
        if not isinstance(graph, Pregel):
            raise LoopscopeError(
                f"Debugger needs a compiled graph, not a {type(graph).__name__}. Call .compile()."
            )
        self._set_up(use_graph(graph), db)

    def _set_up(self, graph: LoadedGraph, db: Location) -> None:
        self._graph = graph
        self._shape = graph.shape
        self._database = open_runs(db)
        self._breakpoints = Breakpoints()
        self._breakpoints.adopt(self._shape)
        self._current: Run | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self._current:
            self._current.release()
        self._database.release()

    def start(self, input: Any, config: Mapping[str, Any] | None = None, context: Any = None) -> Stop:
        """Begin a run, paused before its first node. The `thread_id` of a stored run adds a turn to it."""
        info = new_run_info(input, config, context)
        if stored := stored_or_copied(self._database, info.thread_id):
            info = replace(stored, config=info.config, context=context, withheld=())
        run = self._switch_to(info)
        if has_steps(self._database, info.thread_id):
            run.open()
        return self._move(commands.Begin(input))

    def open(self, thread_id: str, config: Mapping[str, Any] | None = None, context: Any = None) -> Stop:
        """Open a stored run at its head.

        Keys and live objects in its config and context were not stored. Pass either again to supply them.
        """
        if not (
            (info := stored_or_copied(self._database, thread_id)) and has_steps(self._database, thread_id)
        ):
            raise LoopscopeError(f"{self._database.label} has no run {thread_id!r}. Check the id.")
        if config is not None:
            info = replace(info, config=new_run_info(None, config, None).config)
        if context is not None:
            info = replace(info, context=context)
        info = with_classes_checked(info, self._graph)
        stop = self._switch_to(info).open()
        if info.losses and config is None and context is None:
            return replace(stop, note=f"{info.losses} Pass config or context to open().")
        return stop

    def send(self, input: Any) -> Stop:
        """Begin another turn on the same thread, paused before its first node."""
        return self._move(commands.Begin(input))

    def step(self) -> Stop:
        """Run one superstep. After an error, retry the tasks that did not finish."""
        return self._move(commands.Advance("step"))

    def step_into(self) -> Stop:
        """Like `step`, but pause before the first node of a subgraph that the step enters."""
        return self._move(commands.Advance("into"))

    def step_out(self) -> Stop:
        """Finish the current subgraph and the step around it."""
        return self._move(commands.Advance("out"))

    def run(self) -> Stop:
        """Continue to a breakpoint, an interrupt, an error or the end, for at most 200 steps."""
        return self._move(commands.Advance("continue"))

    def answer(self, value: Any) -> Stop:
        """Answer an `interrupt()`, then pause as `step` does. For several, pass a dict keyed by their ids."""
        answers = answers_by_id(self._run.state.stop.interrupts, value)
        return self._move(commands.Answer(answers, confirmed=True, replay=False))

    def goto(self, checkpoint_id: str) -> Stop:
        """Move to an earlier stop. This runs nothing; going on from there makes a branch."""
        return self._move(commands.Goto(checkpoint_id))

    def edit_message(
        self, message_id: str, content: Any = None, tool_args: Mapping[str, Any] | None = None
    ) -> Stop:
        """Fork with a message's content or tool arguments changed."""
        return self._fork(edits.ChangeMessage(message_id, content, tool_args))

    def delete_message(self, message_id: str) -> Stop:
        """Fork without a message."""
        return self._fork(edits.DropMessage(message_id))

    def edit_state(self, values: Mapping[str, Any]) -> Stop:
        """Fork with state keys replaced. No reducer is applied."""
        return self._fork(edits.SetValues(values))

    def break_before(self, node: str, when: str | None = None) -> None:
        """`node` is a name, or `outer/inner` in a subgraph. `when` is an expression over the state."""
        self._break_at("before", node, when)

    def break_after(self, node: str, when: str | None = None) -> None:
        self._break_at("after", node, when)

    def break_on_tool(self, name: str, when: str | None = None) -> None:
        """Pause when a model asks for this tool, before the tool runs."""
        self._set(Breakpoint("tool", name, when=when))

    def break_on_tool_error(self) -> None:
        self._set(Breakpoint("tool_error"))

    def break_on_finding(self, code: str | None = None) -> None:
        self._set(Breakpoint("finding", code or ""))

    def clear_breakpoints(self) -> None:
        """Remove every breakpoint, and switch off those compiled into the graph."""
        for point in self._breakpoints:
            self._breakpoints.remove(point)
            if self._current:
                self._current.do(commands.SetBreakpoint(point, remove=True))

    def pause(self) -> None:
        """From another thread: make a running `run()` return at the next step."""
        self._run.do(commands.Pause())

    def cancel(self) -> None:
        """From another thread: stop the running step. A sync node cannot be stopped, and finishes first."""
        self._run.do(commands.Cancel())

    def findings(self) -> list[Finding]:
        """The faults and notes of the current branch, up to the current stop."""
        run = self._run
        return run.findings.at(run.here) if run.state.stop.checkpoint_id else []

    @property
    def _run(self) -> Run:
        if self._current is None:
            raise LoopscopeError("There is no run yet. Call start() or open() first.")
        return self._current

    def _move(self, command: commands.RunCommand) -> Stop:
        stop: Stop = self._run.do(command)
        return stop

    def _fork(self, edit: edits.Edit) -> Stop:
        return self._move(commands.Fork(edit))

    def _set(self, point: Breakpoint) -> None:
        check_target(point, self._shape, may_be_unknown=True)
        self._breakpoints.set(point)
        if self._current:
            self._current.do(commands.SetBreakpoint(point))

    def _switch_to(self, info: RunInfo) -> Run:
        if self._current:
            self._current.release()
        self._current = Run(self._graph, self._database, info, self._breakpoints)
        return self._current

    def _break_at(self, kind: Kind, node: str, when: str | None) -> None:
        places = [(*path, name) for path, inner in self._shape.walk() for name in inner.nodes]
        found = [p for p in places if node in ("/".join(p), ":".join(p))] or [
            p for p in places if p[-1] == node
        ]
        if not found:
            known = ", ".join(dict.fromkeys("/".join(place) for place in places))
            raise LoopscopeError(f"The graph has no node {node!r}. Its nodes are: {known}.")
        for place in found:
            self._set(Breakpoint(kind, place[-1], place[:-1], when))


def stored_or_copied(database: Database, thread_id: str) -> RunInfo | None:
    """A thread in LangGraph's tables of the same database goes on as a copy. Those stay as they are."""
    if (run := find_run(database, thread_id)) or not has_thread(database, thread_id):
        return run
    history = History(database, thread_id, stored=CheckpointThread(database, thread_id))
    history.refresh()
    if refusal := why_not_resumable(history):
        raise LoopscopeError(refusal)
    run = RunInfo(thread_id, thread_id, stepped=True)
    copy_thread(history, database, run, lambda classes: [])  # the user has chosen this database as their own
    return run


def named_thread(config: Mapping[str, Any]) -> str | None:
    configurable = config.get("configurable")
    return str(id) if isinstance(configurable, Mapping) and (id := configurable.get("thread_id")) else None


def new_run_info(input: Any, config: Mapping[str, Any] | None, context: Any, **details: Any) -> RunInfo:
    settings = dict(config or {})
    configurable = dict(settings.get("configurable") or {})
    thread_id = named_thread(settings) or str(uuid.uuid4())
    settings["configurable"] = {key: value for key, value in configurable.items() if key not in _PLACE_KEYS}
    return replace(RunInfo(thread_id, describe_input(input), config=settings, context=context), **details)


def with_classes_checked(info: RunInfo, graph: LoadedGraph) -> RunInfo:
    """A stored run, with a note of the classes in its config and context that the loaded code lacks."""
    return replace(info, unbuilt=graph.driver.ask(CheckSettings(info.config, info.context)))
