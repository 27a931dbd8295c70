"""A thread of an Agent Server as the page holds it."""

from dataclasses import replace

from loopscope.model.commands import StoreContents
from loopscope.sessions.protocol import State
from loopscope.sessions.session import Preferences, Session
from loopscope.sources.agent_server.history import ServerHistory
from loopscope.stores.own.runs import RunInfo
from loopscope.targets.loader import Loader

_RUNNING = "The server is running this thread. New steps appear as it stores them."


class ServedSession(Session):
    history: ServerHistory

    def __init__(self, history: ServerHistory, loader: Loader, preferences: Preferences) -> None:
        info = RunInfo(history.thread_id, history.thread_id)
        super().__init__(history.server, loader, info, None, preferences, self.owner_to_read(history, info))

    @property
    def why_unfinished(self) -> str:
        return "The server was still running this thread." * self.history.is_running

    def state(self) -> State:
        said = [self.notice, _RUNNING * self.history.is_running, self.history.limits]
        return replace(super().state(), notice=" ".join(filter(None, said)), is_on_a_server=True)

    def store_contents(self, skip: int) -> StoreContents:
        return self.history.server.store(skip)
