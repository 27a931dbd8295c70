"""Keeps what reading a thread whole has found, so that a list need not read it again."""

import threading
from collections.abc import Callable
from weakref import WeakKeyDictionary

from loopscope.model.summary import RunSummary
from loopscope.sources.agent_server.records import Thread
from loopscope.sources.agent_server.server import AgentServer

_MOST_KEPT = 1000  # of each server
# A source lasts for one list, and its server for as long as the user keeps it open.
_KEPT: WeakKeyDictionary[AgentServer, dict[tuple[object, ...], RunSummary]] = WeakKeyDictionary()
_LOCK = threading.Lock()


def kept_summary(server: AgentServer, thread: Thread, read: Callable[[], RunSummary]) -> RunSummary:
    if thread.status == "busy" or thread.updated_at is None:  # its time does not tell of new steps
        return read()
    key = thread.thread_id, thread.updated_at, thread.status
    with _LOCK:
        kept = _KEPT.setdefault(server, {})
        found = kept.get(key)
    if found is None:
        found = read()
        with _LOCK:
            kept[key] = found
            if len(kept) > _MOST_KEPT:
                del kept[next(iter(kept))]
    return found
