"""An Agent Server's threads as runs. A list is made of what its search gives, and reads no history."""

import json
import math
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from loopscope.model.call_tree import CallTree
from loopscope.model.errors import DamagedRun, LoopscopeError
from loopscope.model.spans import Status
from loopscope.model.summary import EVERY_RUN, RunFilter, RunOutcome, RunSummary
from loopscope.sources.agent_server.history import CANCELLED, ServerHistory, keyed
from loopscope.sources.agent_server.records import Thread
from loopscope.sources.agent_server.server import MOST_A_PAGE, AgentServer, NotOnServer, Refused
from loopscope.sources.agent_server.summaries import kept_summary
from loopscope.sources.histories import call_tree_of, summary_of
from loopscope.sources.quotes import Quotes
from loopscope.values.messages import messages_within
from loopscope.values.plain import shorten, to_json

_STATUSES: dict[str, Status] = {"idle": "ok", "busy": "running", "interrupted": "waiting", "error": "error"}
_ON_SERVER = {**{ours: theirs for theirs, ours in _STATUSES.items()}, "cut_off": "interrupted"}
_SHARED = ("ok", "waiting", "cut_off")  # the server gives their status to other threads too
_PAGE = 51  # threads, each with its whole state: a page of the list, and one to tell whether more follow
_MOST_SEARCHED = 10_000  # the server cannot search ids, so they are listed
_MOST_READ = 100  # threads whose histories are read for their findings
_MOST_NAMED = 20
_ID = re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass(frozen=True)
class _Search:
    conditions: dict[str, Any]  # as the server takes them
    part_of_id: str
    status: Status | None = None

    @property
    def is_left_to_the_server(self) -> bool:
        """Whether its conditions are all that it asks, so that the server can count and skip."""
        return not self.part_of_id and self.status not in _SHARED


class ServerSource:
    limits = (
        "On a server, search for metadata as key=value, or for a part of an id among the first "
        f"{_MOST_SEARCHED:,} threads. Faulty lists every thread that failed, and looks for findings in the "
        f"first {_MOST_READ}. Tokens, cost and running time are unknown."
    )

    def __init__(self, server: AgentServer) -> None:
        self._server = server
        self._opened: ServerHistory | None = None  # a command asks several things of one thread

    def runs(self, wanted: RunFilter = EVERY_RUN, skip: int = 0) -> Iterator[RunSummary]:
        if (search := self._search(wanted)) is None:
            return iter(())
        is_ascending = wanted.order == "active" and wanted.ascending
        if not wanted.faulty:
            return map(_listed, self._threads(search, is_ascending, skip))
        return islice(self._faulty(search, is_ascending), skip, None)

    def count(self, wanted: RunFilter) -> int | None:
        if (search := self._search(wanted)) is None:
            return 0
        return (
            self._server.count(**search.conditions)
            if search.is_left_to_the_server and not wanted.faulty
            else None
        )

    def graphs(self) -> list[str]:
        with suppress(Refused):  # a user may be allowed to read threads and nothing else
            return self._server.graph_names()
        return []

    def named(self, name: str) -> list[RunSummary]:
        """One that is alone is read whole, since it is about to be opened."""
        if not _ID.fullmatch(name):
            ids = self._ids(_Search({}, name), False)
            found = list(islice((id for id in ids if id.startswith(name)), _MOST_NAMED))
            if len(found) != 1:
                return list(map(_listed, self._with_ids(found)))
            name = found[0]
        try:
            return [_whole(self.history(name))]
        except NotOnServer:
            self._server.count()  # raises if it is the URL that is wrong
            return []

    def history(self, thread_id: str) -> ServerHistory:
        if self._opened is None or self._opened.thread_id != thread_id:
            self._opened = ServerHistory(self._server, self._server.thread(thread_id))
        return self._opened

    def call_tree(self, thread_id: str) -> CallTree:
        history = self.history(thread_id)
        return call_tree_of(history, None, history.findings)

    def _search(self, wanted: RunFilter) -> _Search | None:
        """None if no thread can match."""
        try:
            (wanted.search + wanted.graph).encode()
        except UnicodeError:
            raise LoopscopeError(
                "The search has bytes that are not UTF-8, so it cannot be sent to a server. Type it again."
            ) from None
        try:
            words = shlex.split(wanted.search)
        except ValueError:  # a quote is still to be closed
            words = wanted.search.split()
        pairs = [word.split("=", 1) for word in words if "=" in word]
        metadata = {key: self._as_stored(key, text) for key, text in pairs}
        if wanted.graph and metadata.setdefault("graph_id", wanted.graph) != wanted.graph:
            return None
        status = _ON_SERVER[wanted.status] if wanted.status else None
        text = " ".join(word for word in words if "=" not in word).lower()
        return _Search({"metadata": metadata, "status": status}, text, wanted.status)

    def _as_stored(self, key: str, text: str) -> Any:
        """The server tells 42 from "42", and a user need not know which a program gave it."""
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            return text
        return value if _can_be_sent(value) and not self._server.count(metadata={key: text}) else text

    def _threads(self, search: _Search, is_ascending: bool, skip: int = 0) -> Iterator[Thread]:
        if search.status not in _SHARED:
            return self._candidates(search, is_ascending, skip)
        threads = (one for one in self._candidates(search, is_ascending, 0) if _status(one) == search.status)
        return islice(threads, skip, None)

    def _candidates(self, search: _Search, is_ascending: bool, skip: int) -> Iterator[Thread]:
        if not search.part_of_id:
            yield from self._pages(search, is_ascending, skip, _PAGE)
            return
        ids = islice(self._ids(search, is_ascending), skip, None)
        while some := list(islice(ids, _PAGE)):
            yield from self._with_ids(some)

    def _ids(self, search: _Search, is_ascending: bool) -> Iterator[str]:
        part = search.part_of_id
        if _ID.fullmatch(part):
            return (one.thread_id for one in self._server.threads(ids=[part], **search.conditions))
        if part.strip("0123456789abcdef-"):
            return iter(())
        threads = islice(self._pages(search, is_ascending, 0, MOST_A_PAGE, ["thread_id"]), _MOST_SEARCHED)
        return (one.thread_id for one in threads if part in one.thread_id)

    def _with_ids(self, ids: list[str]) -> list[Thread]:
        found = self._server.threads(ids=ids, limit=len(ids)) if ids else []
        return sorted(found, key=lambda one: ids.index(one.thread_id))

    def _pages(
        self, search: _Search, is_ascending: bool, skip: int, size: int, select: list[str] | None = None
    ) -> Iterator[Thread]:
        options = {"sort_by": "updated_at", "sort_order": "asc" if is_ascending else "desc", "select": select}
        seen: set[str] = set()  # a thread that runs meanwhile pushes others onto the next page
        while True:
            page = self._server.threads(limit=size, offset=skip, **options, **search.conditions)
            yield from (one for one in page if one.thread_id not in seen)
            if len(page) < size:
                return
            seen.update(one.thread_id for one in page)
            skip += size

    def _faulty(self, search: _Search, is_ascending: bool) -> Iterator[RunSummary]:
        first = list(islice(self._threads(search, is_ascending), _MOST_READ))
        yield from (run for run in map(self._with_findings, first) if run.outcome.faulty)
        if len(first) == _MOST_READ and search.status in (None, "error", "cut_off"):
            status = search.status or "error"
            failed = _Search({**search.conditions, "status": _ON_SERVER[status]}, search.part_of_id, status)
            read = {one.thread_id for one in first}
            yield from (
                _listed(one) for one in self._threads(failed, is_ascending) if one.thread_id not in read
            )

    def _with_findings(self, thread: Thread) -> RunSummary:
        try:
            return kept_summary(self._server, thread, lambda: _whole(ServerHistory(self._server, thread)))
        except DamagedRun as error:  # one thread must not hide the others
            run = _listed(thread)
            return replace(run, outcome=replace(run.outcome, faulty=True, incomplete=str(error)))


def _can_be_sent(value: Any) -> bool:
    """Whether it is null, a flag, or a number that the SDK's JSON can hold."""
    if isinstance(value, float):
        return math.isfinite(value)
    return value is None or (isinstance(value, int) and -(2**63) <= value < 2**63)


def _status(thread: Thread) -> Status | None:
    """None if it has never run."""
    if thread.was_cancelled:
        return "cut_off"
    has_run = thread.graph or thread.values or thread.status != "idle"
    return _STATUSES.get(thread.status) if has_run else None


def _listed(thread: Thread) -> RunSummary:
    """From its last state alone."""
    messages, quotes = messages_within(values := keyed(thread.values)), Quotes()
    quotes.learn_state(messages, values)
    state = f" {to_json(thread.values)}" if thread.values else ""
    asked = [str(one.text) for one in messages if one.type == "human"] or [f"(input unknown){state}"]
    said = [shorten(quotes.hidden(text), 80) for text in (asked[0], asked[-1])]
    error = thread.error if isinstance(thread.error, dict) else {}
    failure = ": ".join(str(error[part]) for part in ("error", "message") if error.get(part))
    why = quotes.hidden(failure or "The server does not say why.")
    has_failed, was_cancelled = thread.status == "error", thread.was_cancelled
    outcome = RunOutcome(
        faulty=has_failed or was_cancelled or None,
        first_input=said[0],
        last_input=said[-1],
        answer=quotes.answer_in(messages),
        failure=CANCELLED if was_cancelled else why * has_failed,
        was_cut_off=was_cancelled,
        program_thread_id=thread.thread_id,
        graph=thread.graph,
    )
    created, active = (time.timestamp() if time else None for time in (thread.created_at, thread.updated_at))
    return RunSummary(thread.thread_id, said[0], _status(thread), None, created, active, outcome=outcome)


def _whole(history: ServerHistory) -> RunSummary:
    listed = _listed(history.thread)
    if not history.order:
        return replace(listed, checkpoints=0)
    run = summary_of(history, None, history.findings)
    outcome = replace(run.outcome, graph=listed.outcome.graph, incomplete=history.limits)
    outcome = replace(outcome, faulty=outcome.faulty or bool(listed.outcome.faulty))
    return replace(run, status=listed.status, created=listed.created, active=listed.active, outcome=outcome)
