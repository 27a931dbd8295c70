"""The workers of this process: one for each project, for as long as its files stay as they are."""

import os
import threading
import time
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from loopscope.drivers.driver import Driver
from loopscope.drivers.interpreters import Interpreter
from loopscope.drivers.worker import WorkerDriver
from loopscope.model.errors import WorkerGone

_SPARE_SECONDS = 60.0  # without a run that uses it


@dataclass(frozen=True)
class _Home:
    """Graphs share a worker only if all of this is the same."""

    project: str
    interpreter: Interpreter
    working_folder: Path
    variables: frozenset[tuple[str, str]]


class Workers:
    """Owns every worker that was started, and ends them. `python` is what `--python` named."""

    def __init__(self, python: str | None = None, shell: Mapping[str, str] = os.environ) -> None:
        """A page gives a copy of the environment from before Streamlit, which adds to it and changes it."""
        self.python = python
        self.shell = shell
        self._lock = threading.Lock()
        self._all: set[WorkerDriver] = set()
        self._newest: dict[_Home, WorkerDriver] = {}
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def driver(
        self,
        project: str,
        interpreter: Interpreter,
        variables: Mapping[str, str],
        folder: Path,
        *,
        fresh: bool,
    ) -> Driver:
        """The project's worker. It is a new one if `fresh` is set, or if a file was edited since."""
        home = _Home(project, interpreter, folder, frozenset(variables.items()))
        with self._lock:
            if self._closed:
                raise WorkerGone("Loopscope is stopping.")
            worker = self._newest.get(home)
            if fresh or worker is None or not worker.is_alive or worker.changed_files():
                worker = self._newest[home] = WorkerDriver(interpreter, variables, folder)
                self._all.add(worker)
            worker.last_used = time.monotonic()
            return worker

    def tidy(self, in_use: Collection[Driver]) -> None:
        """End those that no open run uses. A project's newest stays once it has run a graph, since a run that
        is opened again needs all that its code holds."""
        now = time.monotonic()
        with self._lock:
            newest = set(self._newest.values())

            def is_due(worker: WorkerDriver) -> bool:
                if worker in newest and worker.has_run_a_graph:
                    return False
                patience = _SPARE_SECONDS if worker in newest else 1
                return worker not in in_use and not worker.is_busy and now - worker.last_used > patience

            due = {worker for worker in self._all if is_due(worker) or not worker.is_alive}
            self._newest = {home: worker for home, worker in self._newest.items() if worker not in due}
        for worker in due:
            worker.end()
        with self._lock:
            self._all -= due

    def close(self) -> None:
        """End them all, side by side, whatever they are running."""
        with self._lock:
            self._closed, workers = True, list(self._all)
        with ThreadPoolExecutor(len(workers) or 1) as threads:
            list(threads.map(lambda worker: worker.end(keep_memory=False), workers))
