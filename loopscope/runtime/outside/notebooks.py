"""The notebooks of one stream. Each is sent to the host when its task or its step has ended."""

from collections.abc import Callable
from functools import partial

from loopscope.model.events import StreamEvent
from loopscope.model.listener import Listener
from loopscope.model.outcomes import AskReadings, MadeUp, ServedReadings
from loopscope.model.readings import Readings
from loopscope.runtime.instruments.scopes import Scope
from loopscope.runtime.outside.notebook import Notebook
from loopscope.runtime.outside.readings import PROCESS, root_loop


class Notebooks:
    """Owns the root graph's notebook, which is for its reducers and for the defaults of its schemas."""

    def __init__(self, emit: Callable[[StreamEvent], None]) -> None:
        self.host: Listener | None = None  # of a served stream
        self.notebook: Notebook | None = None
        self._emit = emit
        self._checkpoint_id = ""
        self._imports_told: tuple[int, int] | None = None

    def begin(self) -> None:
        """Where the root graph is about to run."""
        PROCESS.has_run_a_graph, self.notebook = True, self._new([])
        root_loop.set(self)

    def at_checkpoint(self, checkpoint_id: str) -> None:
        """Of the root graph. What was read before a stream's first goes with what is read after it."""
        self._tell_of_imports()
        if self._checkpoint_id and self.notebook:
            self._send(self.notebook, None)
            self.notebook = self._new([])
        self._checkpoint_id = checkpoint_id

    def end(self) -> None:
        if self._checkpoint_id:
            self.at_checkpoint("")
        self.notebook = None

    def begin_task(self, task: Scope) -> None:
        task.begin_a_task(notebook := self._new(task.place))
        task.when_ended(partial(self._send, notebook, task))

    def _new(self, place: list[str]) -> Notebook:
        return Notebook(partial(self._recorded, place), self._made_up)

    def _recorded(self, place: list[str], first: str) -> ServedReadings | None:
        return self.host.serve(AskReadings(place, first)) if self.host else None

    def _made_up(self, id: str) -> None:
        if self.host:
            self.host.serve(MadeUp(id))

    def _tell_of_imports(self) -> None:
        """Again if a node has imported a module that took readings."""
        if (so_far := (PROCESS.imports.count, len(PROCESS.imports.unrecorded))) != self._imports_told:
            self._imports_told = so_far
            self._emit(PROCESS.surroundings())

    def _send(self, notebook: Notebook, task: Scope | None) -> None:
        counted = [what for what, tool in list(notebook.unrecorded) if tool is None or tool.ran_a_graph]
        if not (notebook.taken or counted):
            return
        contents = (
            {key: list(values) for key, values in list(notebook.taken.items())},
            [*dict.fromkeys(counted)],
        )
        if task:
            self._emit(Readings(task.task, task.node, task.place, *contents))
        else:
            self._emit(Readings("", "", [], *contents, self._checkpoint_id))
