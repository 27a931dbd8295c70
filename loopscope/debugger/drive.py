"""Opens, waits on and closes a run's streams, one at a time. It runs on the owner's thread."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from loopscope.debugger.events import Announcer
from loopscope.debugger.failures import forget_failed_attempts
from loopscope.debugger.forks import PendingFork, plan_fork
from loopscope.debugger.goals import Goal
from loopscope.debugger.inbox import Inbox
from loopscope.debugger.live_stream import LiveStream
from loopscope.debugger.machine import Halt, Machine
from loopscope.debugger.pilot import News, Pilot, Saved, StreamListener
from loopscope.debugger.repetition import Repetition, repetition_for
from loopscope.debugger.server import Server
from loopscope.debugger.stand_ins import check_all_is_real
from loopscope.debugger.stop import Stop
from loopscope.debugger.stop_builder import StopBuilder
from loopscope.debugger.timings import Timings
from loopscope.debugger.ways import Way, check_pending_nodes, needs_a_copy, start_of, way_on
from loopscope.drivers.driver import LoadedGraph
from loopscope.history.budget import recursion_limit, steps_left
from loopscope.history.history import History
from loopscope.model.commands import OpenStream, RecordedRoute, Start
from loopscope.model.edits import Edit
from loopscope.model.errors import LoopscopeError, StorageError
from loopscope.model.events import Announced
from loopscope.model.steps import Step
from loopscope.model.storage import Address
from loopscope.stores.own.runs import RunInfo, mark_stepped


class Drive:
    """Owns a run's loaded graph, and the one stream that may be open on it."""

    def __init__(
        self,
        graph: LoadedGraph,
        history: History,
        info: RunInfo,
        machine: Machine,
        inbox: Inbox,
        announcer: Announcer,
        ended_by_itself: Callable[[Stop], None],
    ) -> None:
        """`ended_by_itself` is told when a stream ends while no command waits on it."""
        self.info = info
        self.stream_tokens = False
        self.server: Server | None = None  # for the streams that are opened while it is set
        self.repetition: Repetition | None = None  # serves a fork, until its step of the root graph ends
        self.pilot: Pilot | None = None
        self.pausing = self.cancelling = self.closing = False
        self.timings = Timings(history.journal)
        self.announcer = announcer
        self.stops = StopBuilder(history)
        self._history = history
        self._machine = machine
        self._inbox = inbox
        self._ended_by_itself = ended_by_itself
        self._endings: list[tuple[Pilot, Stop]] | None = None  # a list while a command waits on the stream
        self.use(graph)

    def use(self, graph: LoadedGraph) -> None:
        self.graph = graph
        self._history.use(graph)

    @property
    def limit(self) -> int:
        return recursion_limit(self.info.config, self.graph.shape)

    def mark_stepped(self) -> None:
        if not self.info.stepped:
            mark_stepped(self._history.database, self.info.thread_id)
            self.info = replace(self.info, stepped=True)

    # Moving. Each of these returns once the machine halts or the stream ends.

    def begin(self, input: Any, after: Step | None) -> Stop:
        branching = after is not None and after != self._history.head()
        start = Start(Address(self.info.thread_id, "", after.id if after and branching else None))
        self._check_may_go_on(after, input)
        self._aim(Goal(), None)
        self.repetition = None
        self._open(start, None, input=input, loads=after and after.id)
        return self._wait()

    def go_on(self, goal: Goal, step: Step) -> Stop:
        """From where the stream is held, or on a new one if a subgraph's compiled breakpoint ended it."""
        if self.pilot is None:
            return self.resume(way_on(self._history, step), goal, step)
        self.mark_stepped()
        self._aim(goal, step)
        return self._wait()

    def resume(
        self,
        way: Way,
        goal: Goal,
        seen: Step,
        answers: Mapping[str, Any] | None = None,
        repetition: Repetition | None = None,
    ) -> Stop:
        """On a new stream. `seen` is the step at which the user gave the command."""
        check_pending_nodes(self._history, way.step)
        self._check_may_go_on(self._history.root_of(way.step), answers)
        self.mark_stepped()
        self.repetition = repetition or self.repetition_for(way, seen)
        if self.repetition:
            self.repetition.hosts_run_again()
        if way.starts_subgraphs_over and seen.owner:  # its subgraph gets a new name
            goal = Goal(depth=min(goal.depth, seen.depth))
        if needs_a_copy(self._history, way):
            seen = self.commit(self.plan(way.step, None))
            way = Way(seen)
        self._aim(goal, None if way.afresh else seen)
        self._reopen(way, answers)
        return self._wait()

    def repetition_for(self, way: Way, seen: Step) -> Repetition | None:
        """The one that is under way goes on after a pause, an answer or a further edit within its step."""
        is_within = self.repetition and self.repetition.root_id == self._history.root_of(way.step).id
        if is_within and not way.starts_subgraphs_over:
            return self.repetition
        return None if self.server else repetition_for(self._history, way, seen)

    def pause(self) -> None:
        self.pausing = True
        self._machine.pause()

    def cancel(self) -> None:
        self.cancelling = True
        if self.pilot:
            self.pilot.stream.abandon()

    def close(self) -> None:
        """End the live stream. Nodes that are running end first."""
        if pilot := self.pilot:
            self.closing = True
            pilot.wind_down()
            self._inbox.wait_until(lambda: pilot.ended)
            self.closing = False

    # Forks

    def plan(self, step: Step, edit: Edit | None, recorded: RecordedRoute | None = None) -> PendingFork:
        self._check_may_store()
        return plan_fork(self._history, step, edit, self.info, self.limit, recorded)

    def commit(self, fork: PendingFork) -> Step:
        self.mark_stepped()
        new = fork.commit()
        self.announcer.settled(new)
        return new

    # The stream

    def _check_may_go_on(self, step: Step | None, given: Any) -> None:
        self._check_may_store()
        if not (self.server and self.server.offline):  # a replay says that it has stand-ins
            check_all_is_real(self._history, step, self.info, given)

    def _check_may_store(self) -> None:
        if self.graph.shape.is_encrypted and not self._history.database.takes_encrypted_state:
            raise LoopscopeError(
                "This graph now encrypts its checkpoints, and this run is stored unencrypted, so nothing "
                "more is added to it. Choose Restart for a run that is kept in memory only."
            )

    def _aim(self, goal: Goal, start: Step | None) -> None:
        if self.cancelling:
            raise LoopscopeError("Cancelled before anything more was run.")
        try:
            released = self._machine.go(goal, start)
        except BaseException:  # the database's, while a breakpoint was tried
            self._machine.stop_at(None)
            raise
        if self.pilot:
            self.pilot.release(released)
        if self.pausing:
            self._machine.pause()

    def _reopen(self, way: Way, answers: Mapping[str, Any] | None = None) -> None:
        history = self._history
        start, root = start_of(history, way), history.root_of(way.step)
        if not way.afresh:
            for step in forget_failed_attempts(history, root, history.enclosing(way.step)):
                self.announcer.changed(step)
        first = (*way.step.enclosing, way.step.namespace)
        if answers:  # as in LangGraph, an answer starts a new budget
            self._open(start, root, first=first, loads=root.id, answers=dict(answers))
        else:
            left = steps_left(history, root, self.limit)
            self._open(start, root, first=first, loads=root.id, steps_left=left, untracked_of=root.id)

    def _open(self, start: Start, resumed: Step | None, **details: Any) -> None:
        def post(news: News) -> None:
            self._inbox.post(partial(self._hear, pilot, news), urgent=True)

        graph, stream = self.graph, LiveStream(self.graph.driver)
        pilot = Pilot(self._history, self._machine, self.timings, self.announcer, stream, resumed)
        settings = (self.info.config, self.info.context, self.limit, self.stream_tokens)
        if server := self.server or self.repetition:
            details |= {"served": True, "offline": server.offline, "cache": server.cache}
        command = OpenStream(stream.number, graph.number, start, *settings, **details)
        graph.driver.ask(command, StreamListener(self._history, self.timings, post, server))
        self.pilot = pilot

    def _hear(self, pilot: Pilot, news: News) -> None:
        if pilot is not self.pilot:  # from a sync node that has outlived its async stream
            return
        if self.repetition and isinstance(news, Saved | Announced):
            self._follow(self.repetition, news)
        pilot.handle(news)
        if not pilot.ended:
            return
        self.pilot = None
        self._machine.stream_ended()
        stop = self._ending(pilot)
        if self._endings is not None:
            self._endings.append((pilot, stop))
        elif stop.reason != "cancelled":
            self._ended_by_itself(stop)

    def _follow(self, repetition: Repetition, news: Saved | Announced) -> None:
        if isinstance(news, Announced):
            repetition.root_id = repetition.root_id if news.namespace else news.checkpoint_id
        elif not news.step.namespace and news.step.source == "loop":
            repetition.is_over, self.repetition = True, None

    def _ending(self, pilot: Pilot) -> Stop:
        try:
            stop = self.stops.ended(pilot, was_moving=self._endings is not None)
            with suppress(StorageError):  # it goes with the next commit, and the stop says what has failed
                pilot.end_turn(stop, was_moving=self._endings is not None)
            return stop
        except Exception as error:  # mostly the database's
            assert pilot.last_root
            return self.stops.unread(pilot.last_root, self._history.database.explain(error) or error)
        finally:
            self.announcer.everything()
            # The root's last boundary has no step if its checkpoint could not be stored.
            for step in filter(None, dict.fromkeys([*pilot.last_steps(), pilot.last_root])):
                self.announcer.changed(step)

    def _wait(self) -> Stop:
        machine = self._machine
        endings = self._endings = []
        try:
            while True:
                self._inbox.wait_until(lambda: endings or machine.halt)
                if self.pilot and machine.halt:
                    return self.stops.held(machine.halt, self.pilot.next_at(machine.halt.step))
                if stop := self._after_stream(*endings.pop()):
                    return stop
        finally:
            self._endings = None

    def _after_stream(self, pilot: Pilot, stop: Stop) -> Stop | None:
        """None if it was ended by a subgraph's compiled breakpoints that are off, and has been resumed."""
        machine, root = self._machine, pilot.last_root
        unreached = pilot.unreached() if stop.reason == "step" else []
        if root is None or not unreached:
            machine.stop_at(Halt(root, stop.reason) if root else None)
            return stop
        for step in unreached:
            machine.ended_at(step)
        machine.stream_ended()
        if machine.halt:
            return self.stops.recorded(machine.halt)
        self._reopen(way_on(self._history, root))
        return None
