"""Does to a new run what the user did to the recorded one, and compares each step as it is made."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from loopscope.analysis.traces.differences import Comparer, Difference
from loopscope.analysis.traces.forms import value_of
from loopscope.analysis.traces.likeness import ABSENT
from loopscope.analysis.traces.trace import Question, TraceStep, walk
from loopscope.analysis.traces.tracer import Tracer
from loopscope.debugger import commands
from loopscope.debugger.again import edit_again, input_again
from loopscope.debugger.record import generated_so_far
from loopscope.debugger.run import Run
from loopscope.debugger.stop import Stop
from loopscope.model.channels import START
from loopscope.model.errors import LoopscopeError, StorageError, summary_of
from loopscope.model.namespaces import Namespace
from loopscope.model.readings import Surroundings
from loopscope.model.steps import Step
from loopscope.recordings.expectations import broken
from loopscope.recordings.outcomes import RecordedOutcomes
from loopscope.recordings.recording import Recording
from loopscope.recordings.start import store_start
from loopscope.stores.own.runs import save_run


@dataclass(frozen=True)
class _InnerEdit:
    path: tuple[str, ...]  # of its subgraph
    edit: TraceStep
    before: TraceStep  # the step that it changed
    is_alone: bool  # no other subgraph has that path


class Player:
    """Owns one replay. Nothing runs after the first step that differs."""

    def __init__(self, recording: Recording, run: Run, *, live_tools: bool = False) -> None:
        if live_tools and recording.hands_over_stand_ins(with_tool_results=False):
            raise LoopscopeError(
                "The recording has a stand-in where the run had a secret, and no real tool is given that. "
                "Replay it with its recorded tools, or record the run again to try the real ones."
            )
        self.recording = recording
        self.run = run
        self.is_cancelled = False
        self.missing_keys: tuple[str, ...] = ()  # the variables that its worker has stand-ins for
        self.tracer = Tracer(run.history, run.findings)
        likeness = recording.likeness(generated_so_far(run.history, self.tracer.forms))
        self.comparer = Comparer(likeness, sees_outside_calls=recording.surroundings is not None)
        self.outcomes = RecordedOutcomes(recording, self.tracer.calls, self.comparer, live_tools=live_tools)
        # With this, a node's only question gets its answer though it has changed. It is told the node.
        self.before_reusing: Callable[[str], None] | None = None
        self._answered: set[int] = set()  # the recorded questions whose answers were used

    @property
    def surroundings(self) -> Surroundings | None:
        """Of the process that runs the replay."""
        return self.run.history.journal.surroundings()

    def first_difference(self) -> Difference | None:
        with self.serving():
            found = (self.take(step, before) for step, before in self.script())
            return next(filter(None, found), None) or self.broken_expectation()

    def broken_expectation(self) -> Difference | None:
        if self.is_cancelled or not self.run.state.stop.checkpoint_id:
            return None
        history = self.run.history
        return next(iter(broken(history, history.root_of(self.run.here), self.recording.expect)), None)

    def script(self) -> Iterator[tuple[TraceStep, TraceStep | None]]:
        """Each step, with the last one before it that has a state."""
        before = None
        for step in self.recording.steps:
            if self.is_cancelled:
                return
            yield step, before
            before = before if step.state is None else step

    @contextmanager
    def serving(self) -> Iterator[None]:
        self.run.do(commands.Serve(self.outcomes))
        try:
            yield
        finally:
            self.run.do(commands.Serve(None))

    def take(self, expected: TraceStep, before: TraceStep | None) -> Difference | None:
        history = self.run.history
        if expected.by == "start":
            save_run(history.database, self.run.state.info)
            store_start(history, expected)
            self.run.open()
            return None
        start = history.root_of(self.run.here) if self.run.state.stop.checkpoint_id else None
        self.outcomes.expect(expected)
        try:
            stop = self._move(expected, before)
        except StorageError:
            raise
        except LoopscopeError as error:  # today's graph does not take the edit
            return self._at(
                Difference("error", f"({expected.by})", "the error", ABSENT, str(error)), expected
            )
        if isinstance(stop.error, StorageError):
            raise stop.error
        here = history.root_of(self.run.here) if stop.checkpoint_id else None
        if here is None or (here == start and expected.by == "input"):
            cause = summary_of(stop.error) if stop.error else stop.note
            return self._at(Difference("error", START, "the error", ABSENT, cause), expected)
        got = self._traced(here, start)
        found = self.what_was_refused(got) or self.comparer.first(expected, got)
        return found or (
            self._short(expected, got) if here == start else self._new_fault(expected, got, here)
        )

    def _new_fault(self, expected: TraceStep, got: TraceStep, here: Step) -> Difference | None:
        return self.comparer.first_finding(expected, replace(got, findings=self.tracer.new_faults(here)))

    def _traced(self, here: Step, start: Step | None) -> TraceStep:
        if here == start:
            return self.tracer.unfinished(here) or TraceStep(here.number + 1, checkpoint_id=here.id)
        got = self.tracer.step(here)
        failed = self.tracer.unfinished(here) if here.source == "input" else None
        return replace(got, error=failed.error, calls=failed.calls) if failed else got

    def _at(self, difference: Difference, expected: TraceStep) -> Difference:
        return replace(difference, step=expected.step, checkpoint_id=self.run.state.stop.checkpoint_id or "")

    def _short(self, expected: TraceStep, got: TraceStep) -> Difference | None:
        """The step was to end, and has not, for no reason that the comparison knows of."""
        if expected.state is None or got.state is not None or self.is_cancelled:
            return None
        stop = self.run.state.stop
        why = f"It stopped ({stop.reason}). {stop.note}".strip()
        return self._at(Difference("error", ", ".join(got.ran) or START, "the error", ABSENT, why), expected)

    def what_was_refused(self, got: TraceStep) -> Difference | None:
        """Something real, for which nothing can be served."""
        if not self.outcomes.not_reached:
            return None
        refusal = self.outcomes.not_reached[0]
        *path, node = Namespace(refusal.task).path or [", ".join(got.ran)]
        inside = [step for where, step in walk(got) if list(where) == path and node in step.ran] or [got]
        said = f"A replay runs nothing real, and it tried to use {refusal.what}"
        place = inside[-1].step, tuple(path), inside[-1].checkpoint_id
        return Difference("error", node, "the use of something real", ABSENT, said, *place)

    # Moving

    def _move(self, expected: TraceStep, before: TraceStep | None) -> Stop:
        if expected.by == "input":
            given, after = self._today(expected.input), self._today(expected.state or {})
            if before is None:
                return self._do(commands.Begin(value_of(given)))
            return self._do(commands.Begin(input_again(given, before.state or {}, after, self._values())))
        if expected.by == "edit":
            return self._edit(expected, before)
        return self.step(expected)

    def step(self, expected: TraceStep | None) -> Stop:
        """One step of the root graph, with the answers and edits that were given within it."""
        asked = [(path, one) for path, step in walk(expected) for one in step.questions] if expected else []
        asked = [pair for pair in asked if id(pair[1]) not in self._answered]
        edits = list(_edits_inside(expected)) if expected else []
        stop = self._do(commands.Advance("into" if edits else "step"))
        while not self.is_cancelled:
            if stop.reason == "interrupt" and (answers := self._answers(asked)):
                self.outcomes.tasks_run_again(with_all_answers=not any(one.answer for _, one in asked))
                stop = self._do(commands.Answer(answers, confirmed=True, replay=False))
            elif not stop.path or stop.reason in ("interrupt", "error", "cancelled"):
                break
            elif due := next((one for one in edits if self._is_due(one, stop)), None):
                edits = [one for one in edits if one is not due]
                stop = self._edit(due.edit, due.before)
                self.outcomes.tasks_run_again()
            else:
                stop = self._do(commands.Advance("into" if edits else "out"))
        return stop

    def _is_due(self, inner: _InnerEdit, stop: Stop) -> bool:
        """Of several subgraphs in one node, it is for the one that has the state that was edited."""
        if (stop.path, stop.step) != (inner.path, inner.before.step):
            return False
        return inner.is_alone or not self.comparer.states_differ(
            inner.before, self.tracer.step(self.run.here)
        )

    def _edit(self, edit: TraceStep, before: TraceStep | None) -> Stop:
        change, route = edit_again(edit, before, self._values(), self.comparer.likeness)
        return self._do(commands.Fork(change, recorded=route))

    def _values(self) -> dict[str, Any]:
        return self.run.history.snapshot(self.run.here).values

    def _today(self, data: Any) -> Any:
        """What the user gave may repeat an id that the code had made, and it has made another this time."""
        return self.comparer.likeness.with_new_ids(data)

    def _answers(self, asked: list[tuple[tuple[str, ...], Question]]) -> dict[str, object]:
        """For the questions that wait and are as they were. Each that is used is taken out of `asked`."""
        history, answers = self.run.history, dict[str, object]()
        root = history.root_of(self.run.here)
        for step in _steps_under(self.run, root):
            for stored, waiting in (pair for pair in self.tracer.questions_of(step) if pair[0].waiting):
                rivals = [one for one in asked if (one[0], one[1].node) == (step.path, waiting.node)]
                if found := self._same_question(waiting, [one for _, one in rivals]):
                    self._answered.add(id(found))
                    asked[:] = [one for one in asked if one[1] is not found]
                    answers.update(zip([stored.key], value_of(self._today(found.answer))))
        return answers

    def _same_question(self, waiting: Question, recorded: list[Question]) -> Question | None:
        for one in sorted(recorded, key=lambda one: one.task != waiting.task):
            if not self.comparer.likeness.mismatch(one.question, waiting.question):
                return one
        if self.before_reusing and len(recorded) == 1 and recorded[0].answer:
            self.before_reusing(waiting.node)
            return recorded[0]
        return None

    def _do(self, command: commands.RunCommand) -> Stop:
        stop: Stop = self.run.do(command)
        return stop


def _steps_under(run: Run, step: Step) -> Iterator[Step]:
    yield step
    for child in run.history.child_heads(step):
        yield from _steps_under(run, child)


def _edits_inside(step: TraceStep) -> Iterator[_InnerEdit]:
    graphs = [((*path, graph.node), graph) for path, outer in walk(step) for graph in outer.graphs]
    for path, graph in graphs:
        is_alone = sum(other == path for other, _ in graphs) == 1
        pairs = zip(graph.steps[1:], graph.steps)
        yield from (_InnerEdit(path, edit, before, is_alone) for edit, before in pairs if edit.by == "edit")
