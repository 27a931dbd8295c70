"""Rebuilds a server's thread on the local graph, and names all in which the result differs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from loopscope.drivers.driver import LoadedGraph
from loopscope.history.history import History
from loopscope.model.channels import START
from loopscope.model.commands import RebuildStep, RebuiltStep, StepRef
from loopscope.model.errors import LoopscopeError, StorageError, WorkerGone
from loopscope.model.steps import Step
from loopscope.model.storage import Address
from loopscope.sources.agent_server.history import ServerHistory, keyed, writes_of
from loopscope.sources.copies import Progress
from loopscope.stores.locations import open_database
from loopscope.stores.own.runs import RunInfo, save_run
from loopscope.values.plain import counted

_MOST_STEPS_NAMED = 5


@dataclass(frozen=True)
class Rebuilt:
    history: History  # in memory
    differences: list[str]  # going on from it may not do what the server would
    notes: list[str]  # what else it lacks


def rebuild(source: ServerHistory, graph: LoadedGraph, run: RunInfo, progress: Progress) -> Rebuilt:
    """The branch that leads to its newest step. No node runs, and no model or tool is called."""
    if not graph.shape.is_state_graph:
        raise LoopscopeError(
            "The server gives neither the input of an @entrypoint nor what it saved, so this thread cannot "
            "be rebuilt. Start a new run of the graph instead."
        )
    return _Rebuilder(source, graph, run).rebuild(progress)


class _Rebuilder:
    """Owns the copy, and what has been found so far."""

    def __init__(self, source: ServerHistory, graph: LoadedGraph, run: RunInfo) -> None:
        self._source, self._graph, self._run = source, graph, run
        self._head = source.head()  # the thread may go on meanwhile
        database = open_database(None)
        save_run(database, run)
        self._copy = History(database, run.thread_id, graph)
        self._last_node = START
        self._differences: dict[str, list[int]] = defaultdict(list)  # each with the steps that it is found at
        self._notes: dict[str, list[int]] = defaultdict(list)

    def rebuild(self, progress: Progress) -> Rebuilt:
        source, branch = self._source, self._source.branch(self._head)
        # The step after an input's has that input applied, and they are rebuilt as one.
        steps, ending = [one for one in branch if source.next(one) != (START,)], list(self._unfinished())
        for done, step in enumerate(steps):
            try:
                self._take(step)
            except (StorageError, WorkerGone):
                raise
            except LoopscopeError as error:
                cause = f"Step {step.number} cannot be rebuilt: {error}"
                if not self._copy.order:
                    raise LoopscopeError(f"{cause}. Choose the graph that the server runs.") from None
                ending = [f"{cause}. So the copy ends at step {self._copy.head().number}."]
                break
            progress((done + 1) / len(steps))
        if not steps:
            raise LoopscopeError("This thread has not got past its input, so there is nothing to copy.")
        differences = [*_sentences(self._differences), *self._forgotten(), *ending]
        return Rebuilt(self._copy, differences, [*_sentences(self._notes), *self._left_out(branch)])

    def _take(self, step: Step) -> None:
        command, copy = self._command(step), self._copy
        made: RebuiltStep = copy.ask(command)
        copy.own.put([*made.checkpoints[:-1], *made.writes, made.checkpoints[-1]])
        copy.refresh()
        if ran := copy.ran(copy.head()):
            self._last_node = ran[-1]
        for text in self._differences_in(made, is_an_edit=command.source not in ("input", "loop")):
            self._differences[text].append(step.number)
        if command.lacks_writes and step.source != "fork":
            text = "The server does not say what was written, so the copy was given the state that came of it"
            self._notes[text].append(step.number)
        if command.sent and not made.unknown_sends:
            text = "The local routers made the inputs of Sends, which the server does not give to compare"
            self._notes[text].append(step.number)

    def _command(self, step: Step) -> RebuildStep:
        source, copy, parent = self._source, self._copy, self._source.parent(step)
        before, after = (
            source.schedule(parent) if parent and source.ran(step) else None,
            source.schedule(step),
        )
        head = copy.head() if copy.order else None
        kind, tasks = step.source if step.is_edit_or_rerun else "update", []
        if before and before.nodes == (START,) and before.tasks[0].result is not None:
            kind, tasks = "input", before.tasks
        elif before and head and copy.next(head):
            kind, tasks = "loop", before.tasks
        writes: dict[str, Any] = {one.name: list(writes_of(one)) for one in tasks if not one.is_sent}
        return RebuildStep(
            copy.ref(head) if head else StepRef(self._graph.number, 0, Address(copy.thread_id), ()),
            step.number,
            kind,
            self._last_node,
            writes,
            [list(writes_of(one)) for one in tasks if one.is_sent],
            lacks_writes=not tasks or any(one.result is None for one in tasks),
            values=keyed(source.state(step).values),
            sent=[one.name for one in after.tasks if one.is_sent],
            next=[one.name for one in source.state(step).tasks if not one.is_sent],
            is_the_end=step is self._head and source.thread.status == "idle",
            fixed_targets=source.fixed_targets,
            config=self._run.config,
            context=self._run.context,
        )

    def _differences_in(self, made: RebuiltStep, *, is_an_edit: bool) -> Iterator[str]:
        for key in made.replaced:
            if key not in made.differing:
                yield f"The key {key} comes out differently here, so it was given the server's value"
        yield from (f"The key {key} could not be made the same as on the server" for key in made.differing)
        if made.rerouted and not is_an_edit:  # the server does not say as which node an edit was made
            yield f"The copy was made to take the server's route, but {made.rerouted}"
        for node in dict.fromkeys(made.unknown_sends):
            yield f"The server does not give what was sent to {node}, so {node} cannot be run from there"
        yield from (f"The key {place} {doubt}" for place, doubt in made.types.items())

    def _unfinished(self) -> Iterator[str]:
        """The copy stands before all of the last step's tasks."""
        source, head = self._source, self._head
        if source.next(head) == (START,):
            yield "The last input was never applied on the server, so the copy lacks it."
        tasks, inner = source.tasks(head), source.child_heads(head)
        if done := sorted({task.node for task in tasks if task.finished} - {START}):
            yield f"{' and '.join(done)} had finished the next step on the server, and will run again."
        for node in sorted({child.path[0] for child in inner} - set(done)):
            yield f"The subgraph in {node} had begun on the server, and will start again from its beginning."

    def _forgotten(self) -> Iterator[str]:
        nodes = {step.path[0] for step in self._source.order if step.namespace and ":" not in step.namespace}
        for node in sorted(nodes):
            yield f"The subgraph in {node} remembers its state between calls, and the copy lacks that state."

    def _left_out(self, branch: list[Step]) -> Iterator[str]:
        source = self._source
        if source.is_running:
            yield f"The server was still running this thread, which had got to step {self._head.number}."
        if any(source.children(step) for step in branch):
            yield "What subgraphs returned is copied, and their own steps are not."
        if others := len(source.tips()) - 1:
            yield f"Only the newest branch is copied, and not {counted(others, 'other')}."
        if stopped := [task.node for task in source.tasks(self._head) if task.error or task.interrupts]:
            yield f"Step runs {' and '.join(dict.fromkeys(stopped))} again, where the server failed or asked."


def _sentences(found: dict[str, list[int]]) -> Iterator[str]:
    for text, numbers in found.items():
        shown, more = ", ".join(map(str, numbers[:_MOST_STEPS_NAMED])), len(numbers) - _MOST_STEPS_NAMED
        yield f"{text} (step{'s' * (len(numbers) > 1)} {shown}{f' and {more:,} more' * (more > 0)})."
