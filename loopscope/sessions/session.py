"""One run as the page holds it: its log, and what it is doing now."""

import copy
import sysconfig
import threading
import time
import uuid
from collections.abc import Collection, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from loopscope.builder.arrows import labelled
from loopscope.debugger import commands
from loopscope.debugger.api import new_run_info
from loopscope.debugger.breakpoints import Breakpoint, Breakpoints
from loopscope.debugger.events import Event, RunState
from loopscope.debugger.owner import Owner
from loopscope.debugger.run import Page, Run
from loopscope.designs.designs import Design
from loopscope.designs.graph.spec import GraphSpec
from loopscope.diagram.topology import Topology, topology
from loopscope.drivers.driver import Driver, LoadedGraph
from loopscope.history.budget import recursion_limit
from loopscope.history.history import History
from loopscope.model.channels import START
from loopscope.model.commands import AdmitEditor, ListStore, StoreContents
from loopscope.model.errors import LoopscopeError, StorageError
from loopscope.model.shape import GraphShape
from loopscope.model.steps import Step
from loopscope.privacy.marks import HIDDEN
from loopscope.queries.follow import Follower
from loopscope.recordings.findings import findings_of
from loopscope.sessions.feed import Feed, News
from loopscope.sessions.log import Log
from loopscope.sessions.protocol import Place, RunsIn, State
from loopscope.sessions.reloader import Reloader
from loopscope.sessions.results import in_background
from loopscope.sessions.states import live_state, model_label, place_of, waiting_view
from loopscope.stores.database import Database
from loopscope.stores.own.deletion import discard_if_unstepped
from loopscope.stores.own.runs import RunInfo
from loopscope.stores.own.summaries import stored_status
from loopscope.targets.inputs import run_settings
from loopscope.targets.loader import Loader
from loopscope.targets.target import Target
from loopscope.values.plain import to_json

READ_ONLY = "This thread is open for reading. Copy it to your runs, with its graph, to go on."
ASKING_SECONDS = 10  # for a worker to answer a question that runs none of the graph


@dataclass
class Preferences:
    """What a browser tab's next run takes over from its last. A session keeps its own copy up to date."""

    breakpoints: tuple[Breakpoint, ...] = ()
    stream_tokens: bool = False


def run_info_for(target: Target, config: Mapping[str, Any], context: Any, **details: Any) -> RunInfo:
    """A new run on the page has the thread id that its factory was told, or else a new one."""
    configurable = {**config.get("configurable", {}), "thread_id": target.take_thread_id()}
    settings = {**config, "configurable": configurable}
    return new_run_info(None, settings, context, origin=target.origin, **details)


class Session:
    """Owns a run's reloader, its log and its feed. Without a target, the history can only be read."""

    why_unchangeable = READ_ONLY

    def __init__(
        self,
        database: Database,
        loader: Loader,
        info: RunInfo,
        target: Target | None,
        preferences: Preferences,
        owner: Owner | None = None,
    ) -> None:
        """`owner` is for a run that has no target."""
        self.id = uuid.uuid4().hex
        self._reloader = Reloader(target, loader, self.id, self._say) if target else None
        self.preferences = replace(preferences)
        self.notice = ""
        self.last_change = time.monotonic()
        self.feed = Feed()
        self.reading = threading.RLock()  # guards the log
        self.replies: dict[str, commands.UseReply] = {}  # those that were sampled, by id
        self._reviving = threading.Lock()
        self._revision = 0
        self.run: Run | None = None
        if target:
            page = Page(self._hear, self._before_retry, self._revive, self._code.needs_a_new_worker)
            self.run = Run(target.graph, database, info, preferences.breakpoints, page)
            self.run.send(commands.StreamTokens(preferences.stream_tokens))
            target.acquire(self.id)
        self.owner = self.run or owner or self.owner_to_read(History(database, info.thread_id), info)
        self.history = self.owner.history
        limit = recursion_limit(info.config, target.graph.shape) if target else None
        self.log = Log(self.history, self.owner.findings, info, limit)
        self.follower = Follower(self.history, info)
        if self.run is None:
            self.owner.listen(self._hear)
        self._news = News([], self.owner.state, [])

    @classmethod
    def owner_to_read(cls, history: History, info: RunInfo) -> Owner:
        return Owner(history, findings_of(history), info, Breakpoints(), cls.why_unchangeable)

    @property
    def info(self) -> RunInfo:
        return self.owner.state.info

    @property
    def driven(self) -> Run:
        if self.run is None:
            raise LoopscopeError(self.why_unchangeable)
        return self.run

    @property
    def _code(self) -> Reloader:
        if self._reloader is None:
            raise LoopscopeError(self.why_unchangeable)
        return self._reloader

    @property
    def target(self) -> Target | None:
        return self._reloader.target if self._reloader else None

    @property
    def loaded(self) -> Target:
        return self._code.target

    @property
    def handover(self) -> str:
        return self._reloader.handover if self._reloader else ""

    @property
    def shape(self) -> GraphShape:
        if self.history.shape is None:
            raise LoopscopeError(READ_ONLY)
        return self.history.shape

    @property
    def design(self) -> Design | None:
        return self.target.design if self.target else None

    @property
    def here(self) -> Step | None:
        if self.run:
            return self.run.here if self.run.state.stop.checkpoint_id else None
        return self.history.head()

    @property
    def is_moving(self) -> bool:
        """A command is being carried out, or a node runs on beside a paused subgraph."""
        return self.run is not None and bool(self.run.state.busy or self.run.state.running)

    @property
    def is_checking(self) -> bool:
        """A replay is moving the run, with one command after another."""
        return False

    @property
    def why_unfinished(self) -> str:
        """Why the record ends where it does, if it was cut off and no step says so."""
        if self.run is None or self.is_moving:
            return ""
        if self.run.state.stop.reason == "cancelled":
            return "The run was cancelled during its last step."
        if isinstance(error := self.run.state.stop.error, StorageError):
            return f"Recording stopped here: {error}"
        was_killed = stored_status(self.history.database, self.info.thread_id) in ("running", "cut_off")
        return "The run was cut off during its last step, whose nodes may have begun." * was_killed

    @property
    def breakpoints(self) -> tuple[Breakpoint, ...]:
        return self.driven.state.breakpoints

    def first_input(self) -> Any:
        first = next((step for step in self.history.order if step.source == "input"), None)
        if first is None:
            return copy.deepcopy(waiting.input) if (waiting := self.info.waiting) else None
        shown = self.history.snapshot(first).values.get(START)
        if HIDDEN in to_json(shown):  # a SecretStr is shown as stars, which a new run must not take for it
            shown = self.history.with_classes(first)[0].values.get(START)
        return copy.deepcopy(shown)

    def topology(self, expanded: Collection[str]) -> Topology:
        with self.reading:
            drawn = topology(self.history.shape or self.history.drawn_shape, self.log.observed, expanded)
        return labelled(drawn, self.design) if isinstance(self.design, GraphSpec) else drawn

    def refresh(self) -> Future[Any]:
        """Read what another process has stored."""
        return self.owner.send(commands.Refresh())

    def control(self, command: commands.Control, revision: int) -> Future[Any]:
        """Its result is a Stop or a Plan. A thread that is only read moves over its record."""
        return self.owner.send(command, revision)

    def pause(self) -> Future[Any]:
        return self.owner.send(commands.Pause())

    def cancel(self) -> Future[Any]:
        return self.driven.send(commands.Cancel())

    def set_breakpoint(self, point: Breakpoint, *, remove: bool) -> Future[Any]:
        return self.driven.send(commands.SetBreakpoint(point, remove))

    def detach(self) -> Future[Any]:
        raise LoopscopeError("This run is not a program's, so there is nothing to detach from.")

    def stream_tokens(self, on: bool) -> None:
        self.preferences.stream_tokens = on
        if self.run:
            self.run.send(commands.StreamTokens(on))

    def reload(self, revision: int) -> Future[None]:
        """Go on with the code as it is on disk, in a new worker."""
        return self.driven.send(commands.Reload(lambda: self._code.load(self.info, fresh=True)), revision)

    def use_design(self, design: Design) -> Future[None]:
        """Go on with a design that compiles to the same nodes. The steps so far are kept."""
        load = partial(self._code.load, self.info, design)
        return self.driven.send(commands.Reload(load, lambda info: replace(info, origin=self.loaded.origin)))

    def use_settings(self, config: Mapping[str, Any], context: Any) -> Future[None]:
        """Go on with another config and context. The steps so far are kept."""
        config, context = run_settings(self.loaded.schemas, config, context)
        config = new_run_info(None, config, None).config

        def revise(info: RunInfo) -> RunInfo:
            return replace(info, config=config, context=context, withheld=(), unbuilt=())

        def load() -> LoadedGraph:  # a factory may build another graph for them
            self._code.handover = ""
            return self._code.load(revise(self.info)) if self.loaded.graph.from_factory else self.loaded.graph

        return self.driven.send(commands.Reload(load, revise))

    def living_graph(self) -> LoadedGraph:
        """Waits for a new worker, if the last one has ended or cannot make live calls."""
        with self._reviving:
            if not self.loaded.graph.driver.is_alive or self._code.needs_a_new_worker():
                self.driven.do(commands.Reload(self._revive))
        return self.loaded.graph

    def agree_to_a_new_worker(self) -> None:
        if self._reloader:
            self._reloader.may_replace_worker = True

    def end_worker(self) -> Future[None]:
        """Not through the run's owner, which may be waiting for that very worker."""
        driver = self._code.newest_driver
        if not driver.is_a_worker:
            raise LoopscopeError("This graph runs in Loopscope's own process, so it has no worker to end.")
        return in_background(driver.end)

    def admit_editor(self) -> Future[int]:
        driver = self.loaded.graph.driver
        if not (driver.is_a_worker and driver.is_alive):
            raise LoopscopeError("This run has no worker at the moment. Step it, then choose this again.")
        return in_background(partial(driver.ask, AdmitEditor()))

    def store_contents(self, skip: int) -> StoreContents:
        if self.target is None:
            raise LoopscopeError(
                "The store cannot be reached from here, because this run's graph is not loaded."
            )
        graph = self.target.graph
        contents: StoreContents = graph.driver.ask(ListStore(graph.number, skip), seconds=ASKING_SECONDS)
        return contents

    def source_folders(self) -> list[str]:
        """Those that a shown file name may be relative to, besides the working folder."""
        packages = self.target.graph.driver.interpreter.packages if self.target else ""
        return [packages or sysconfig.get_path("purelib")]

    def close(self, *, keep: bool = False) -> None:
        """Let go of everything. A run that was never stepped is deleted, unless `keep` is set."""
        if self.run and self.target:
            self.run.release()
            self._code.release()
            if not (keep or self.info.stepped):
                discard_if_unstepped(self.history.database, self.info.thread_id)
        elif not self.history.database.shared:
            self.history.database.release()

    # Called on the thread of the run's owner

    def _hear(self, event: Event) -> None:
        self.feed.hear(event)
        if isinstance(event, RunState):
            self.preferences.breakpoints = event.breakpoints
            if self._reloader and not event.busy:
                self._reloader.release_replaced()
            if event.revision != self._revision:
                self._revision, self.last_change = event.revision, time.monotonic()
                self.feed.wake()

    def _revive(self) -> LoadedGraph:
        return self._code.revive(self.info)

    def _before_retry(self) -> LoadedGraph | None:
        return self._code.before_retry(self.info)

    def _say(self, notice: str) -> None:
        self.notice = notice

    # What the page shows

    def catch_up(self, wanted: str | None = None, seconds: float = float("inf")) -> None:
        with self.reading:
            self._news = self.feed.take()
            self.log.take(self._news.steps)
            self.log.describe(wanted or self._place().at, seconds)

    def state(self) -> State:
        """As it was at the last `catch_up`."""
        run, target = self._news.state, self.target
        if run is None or target is None:
            return State(self._place(), notice=self.notice)
        return replace(
            live_state(run, self._news.tokens),
            drivable=True,
            holds=True,
            chat=target.schemas.messages_key is not None,
            model=model_label(target.design) if target.design else None,
            runs_in=self._runs_in(target.graph.driver),
            notice=self.notice,
            changed=target.changed_lately(),
            clock=self.clock(),
            waiting_input=waiting_view(run.info.waiting) if run.info.waiting else None,
        )

    def clock(self) -> float | None:
        """The run's clock, while something is running."""
        return self.owner.clock_reading() if self.is_moving else None

    def _runs_in(self, driver: Driver) -> RunsIn:
        used, is_slow = driver.interpreter, self._code.is_slow
        return RunsIn(used.name, used.python, used.langgraph, driver.is_a_worker, is_slow)

    def _place(self) -> Place:
        assert self._news.state
        return place_of(self._news.state.stop)
