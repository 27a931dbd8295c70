"""Fetches the states of one thread and of its subgraphs, and later only what has changed."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from loopscope.model.channels import START
from loopscope.model.namespaces import Namespace
from loopscope.sources.agent_server.records import ServerTask, State
from loopscope.sources.agent_server.server import AgentServer
from loopscope.stores.checkpoints.catalog import time_of
from loopscope.values.messages import is_dumped_message

_PAGE, _PAGE_OF_NEWS = 250, 5  # states. Each repeats the whole conversation, so 1,000 could time out
_AT_ONCE = 4  # requests
# The server lists no subgraphs, and says of a task only whether its node is declared to run one. To find one
# that a tool runs takes a request for each task, so beyond this many tasks only the slowest are asked about.
MOST_ASKED, SLOWEST_ASKED = 50, 2


@dataclass(frozen=True)
class _Host:
    """A task that may have run a subgraph."""

    task: ServerTask
    namespace: Namespace
    seconds: float  # for which its step ran
    calls_before: int = 0  # how many subgraphs it is known to have run

    @property
    def kind(self) -> tuple[Any, ...]:
        """Its node, and the tools that it called."""
        written = self.task.result.values() if isinstance(self.task.result, dict) else ()
        messages = (one for value in written if isinstance(value, list) for one in value)
        tools = {str(one.get("name")) for one in messages if is_dumped_message(one) and one["type"] == "tool"}
        return self.namespace.path, *sorted(tools)

    @property
    def subgraph(self) -> str:
        return f"{self.namespace}|{self.calls_before}" if self.calls_before else self.namespace


class ThreadReader:
    """Owns the states that it has fetched. They share their messages, since each repeats all earlier ones."""

    def __init__(self, server: AgentServer, thread_id: str) -> None:
        self.states: dict[str, State] = {}
        self.undeclared: set[str] = set()  # the namespaces that the server reads with another graph's keys
        self.unasked = 0  # how many tasks were not asked about a subgraph
        self._server = server
        self._thread_id = thread_id
        self._settled: set[str] = set()  # the states that had a follower, and so will not change
        self._messages: dict[Any, dict[str, Any]] = {}
        self._hosting: set[tuple[Any, ...]] = set()  # the kinds of task that have run a subgraph

    def read(self) -> list[State]:
        """Those that are new or changed, oldest first. If it raises, the next call fetches them again."""
        found = self._fetch("")
        found += self._subgraphs(_hosts_in(found))
        changed = {one.id: one for one in found if not self._is_known(one)}
        self.states.update(changed)
        self._settled.update(one.parent for one in found if one.parent)
        return [changed[id] for id in sorted(changed)]

    def _is_known(self, state: State) -> bool:
        return state.id in self.states and self.states[state.id].tasks == state.tasks

    def _fetch(self, namespace: str) -> list[State]:
        """Newest first, back to one that is settled."""
        found: list[State] = []
        limit = _PAGE_OF_NEWS if self.states and not namespace else _PAGE
        while True:
            page = self._server.states(self._thread_id, namespace, limit, found[-1].id if found else None)
            found += (self._sharing_messages(one) for one in page if one.id not in self._settled)
            if len(page) < limit or page[-1].id in self._settled:
                return found
            limit = _PAGE

    def _sharing_messages(self, state: State) -> State:
        for value in state.values.values() if isinstance(state.values, dict) else [state.values]:
            if isinstance(value, list) and value and is_dumped_message(value[0]):
                value[:] = map(self._shared, value)
        return state

    def _shared(self, item: Any) -> Any:
        if not (isinstance(item, dict) and isinstance(id := item.get("id"), str)):
            return item
        if self._messages.get(id) != item:
            self._messages[id] = item
        return self._messages[id]

    def _subgraphs(self, hosts: list[_Host]) -> list[State]:
        found: list[State] = []
        sampled: set[tuple[Any, ...]] = set()
        whole: set[tuple[Any, ...]] = set()  # a subgraph that remembers has one history for all its calls
        asks_all = len(hosts) <= MOST_ASKED
        while True:
            now, hosts = (hosts, []) if asks_all else self._worth_asking(hosts, sampled)
            if not now:
                self.unasked += len(hosts)
                return found
            with ThreadPoolExecutor(_AT_ONCE) as threads:
                fetched = list(threads.map(lambda host: self._run_by(host, whole), now))
            for host, states in zip(now, fetched):
                if states:
                    self._hosting.add(host.kind)
                    if not host.task.checkpoint:
                        self.undeclared.add(states[0].checkpoint.checkpoint_ns)
                    found += states
                    hosts += [replace(host, calls_before=host.calls_before + 1), *_hosts_in(states)]

    def _run_by(self, host: _Host, whole: set[tuple[Any, ...]]) -> list[State]:
        if (call := (host.namespace.path, host.calls_before)) in whole:
            return []
        states = self._fetch(host.subgraph)
        if states and states[0].checkpoint.checkpoint_ns != host.subgraph:
            whole.add(call)
        return states

    def _worth_asking(
        self, hosts: list[_Host], sampled: set[tuple[Any, ...]]
    ) -> tuple[list[_Host], list[_Host]]:
        """Those to ask about now, and the others. A subgraph takes time, so the slowest tell the most."""
        by_kind = defaultdict(list)
        for host in sorted(hosts, key=lambda one: -one.seconds):
            by_kind[host.kind].append(host)
        now, others = list[_Host](), list[_Host]()
        for kind, alike in by_kind.items():
            slowest = len(alike) if kind in self._hosting else 0 if kind in sampled else SLOWEST_ASKED
            for position, host in enumerate(alike):
                is_likely = position < slowest or host.task.checkpoint or host.task.result is None
                (now if is_likely else others).append(host)
        sampled.update(by_kind)
        return now, others


def _hosts_in(states: list[State]) -> list[_Host]:
    ended = {one.parent: time_of(one.id) for one in states}
    found: list[_Host] = []
    for state in states:
        start, end = time_of(state.id), ended.get(state.id)
        seconds = (end - start).total_seconds() if start and end else 0.0
        graph = Namespace(state.checkpoint.checkpoint_ns)
        found += (
            _Host(one, graph.task(one.name, one.id), seconds) for one in state.tasks if one.name != START
        )
    return found
