"""Loads a run's code again, and decides when that may cost the run its worker."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from loopscope.designs.designs import Design, real_models
from loopscope.drivers.driver import Driver, LoadedGraph
from loopscope.drivers.handover import hand_over_untracked, losses_text
from loopscope.model.errors import LoopscopeError, NeedsNewWorker
from loopscope.stores.own.runs import RunInfo
from loopscope.targets.loader import Loader
from loopscope.targets.target import Target

_SLOW_LOAD_SECONDS = 5.0
_KEPT_IN_MEMORY = "what your code kept in memory, such as its globals and a store of its own"


class Reloader:
    """Owns a session's target, and those that it has replaced."""

    def __init__(self, target: Target, loader: Loader, holder: str, say: Callable[[str], None]) -> None:
        """The targets are acquired in the name of `holder`. `say` tells the user of a new worker."""
        self.target = target
        self.handover = ""  # what the user must know of the last change of worker
        self.may_replace_worker = False  # the user has agreed to what is lost with it
        self._loader = replace(loader, starting=self._note_loading)
        self._holder = holder
        self._say = say
        self._loading: tuple[Driver, float] | None = None  # the worker that is importing code, and since when
        self._replaced: list[Target] = []

    @property
    def newest_driver(self) -> Driver:
        return loading[0] if (loading := self._loading) else self.target.graph.driver

    @property
    def is_slow(self) -> bool:
        loading = self._loading
        return loading is not None and time.monotonic() - loading[1] > _SLOW_LOAD_SECONDS

    def release(self) -> None:
        self._replaced.append(self.target)
        self.release_replaced()

    def load(self, info: RunInfo, design: Design | None = None, *, fresh: bool = False) -> LoadedGraph:
        """A worker that holds the user's code is left only when that is asked for, or agreed to."""
        old, changed = self.target, ", ".join(self.target.changed_files())
        agreed, self.may_replace_worker = self.may_replace_worker, False
        stays = old.has_own_code and old.graph.driver.is_alive and not (fresh or agreed)
        load = self._loader.in_its_worker if stays else partial(self._loader.again, fresh=fresh)
        try:
            new = load(old, info.config, info.context, design, info.thread_id)
        except LoopscopeError as error:
            if old.stand_ins and not stays:
                raise _needing_keys(error, old) from None
            raise
        finally:
            self._loading = None
        lost = losses_text([*new.lost, *hand_over_untracked(old.graph, new.graph, info.thread_id)])
        unasked = f"The new code of {changed} runs from here on." if changed and not (fresh or stays) else ""
        self.handover = f"{unasked} {lost}".strip()
        self.target = new
        new.acquire(self._holder)
        self._replaced.append(old)  # its stream may still be open
        return new.graph

    def release_replaced(self) -> None:
        while self._replaced:
            self._replaced.pop().release(self._holder)

    def _note_loading(self, driver: Driver) -> None:
        self._loading = driver, time.monotonic()

    def revive(self, info: RunInfo) -> LoadedGraph:
        old, graph = self.target, self.load(info)
        if old.graph.driver is not graph.driver and (old.has_own_code or self.handover):
            gone = f"It starts without {_KEPT_IN_MEMORY}. " * old.has_own_code
            self._say(f"The run has a new worker. {gone}{self.handover}".strip())
        return graph

    def needs_a_new_worker(self) -> bool:
        """No live call is made with the stand-in that a check had for a key."""
        if names := ", ".join(self.target.stand_ins):
            self._ask_first(f"The check had a stand-in for {names}, so going on live needs a new worker.")
        return bool(names)

    def _ask_first(self, why: str) -> None:
        if self.target.has_own_code and not self.may_replace_worker:
            raise NeedsNewWorker(f"{why} That loses {_KEPT_IN_MEMORY}. The run's steps are kept.")

    def before_retry(self, info: RunInfo) -> LoadedGraph | None:
        """The user may have added a key or a package since a real model failed."""
        if not (self.target.design and real_models(self.target.design)):
            return None
        if changed := ", ".join(self.target.changed_files()):
            self._ask_first(f"{changed} changed, so this retry needs a new worker.")
        return self.revive(info)


def _needing_keys(error: LoopscopeError, target: Target) -> LoopscopeError:
    """Why code that a check loaded with stand-ins does not load for a live run."""
    return LoopscopeError(
        f"Going on live needs a key. The check had a stand-in for {', '.join(target.stand_ins)}. "
        f"Put the key into the project's .env, and try again.\n{error}"
    )
