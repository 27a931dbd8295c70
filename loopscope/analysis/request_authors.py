"""Says who made a request differ from the one before it.

A message goes from the state to the node, and through each middleware to the model. The author is the last
of these at which the two calls come to differ in it.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile
from typing import Any, Literal

from langchain_core.messages import BaseMessage, SystemMessage

from loopscope.analysis.offers import declared
from loopscope.analysis.previous_calls import around
from loopscope.analysis.request_changes import MessageChange, call_ids, sent_text
from loopscope.analysis.text_changes import text_change
from loopscope.history.history import History
from loopscope.history.tasks import Task
from loopscope.model.channels import START
from loopscope.model.spans import ModelSpan, NodeSpan, Span
from loopscope.model.steps import Step
from loopscope.values.messages import as_messages, role_of

_Census = dict[Hashable, list[str | None]]  # the ids of a list's messages, by what each says
_PROBE = 40  # characters by which a piece of a prompt is known again


@dataclass(frozen=True)
class Author:
    kind: Literal["middleware", "node", "input", "edit"]
    name: str  # as a sentence has it: that of a node or a middleware, "the input" or "an edit"
    span: int | None = None  # None for an edit, and where the run has no span of it


@dataclass(frozen=True)
class _Way:
    """Of one call, from its node to the model."""

    history: History
    call: ModelSpan

    @cached_property
    def middleware(self) -> list[Span]:
        """Outermost first. One that wraps a tool is given no messages."""
        spans = takewhile(lambda span: span.kind == "middleware", around(self.history.journal, self.call))
        return [span for span in spans if "messages" in self._shown(span.input)][::-1]

    @cached_property
    def given(self) -> list[dict[str, Any]]:
        """The request as each middleware got it."""
        return [self._shown(span.input) for span in self.middleware]

    @cached_property
    def messages(self) -> list[list[BaseMessage]]:
        """As each middleware got them, and then as the model did."""
        lists = [
            [
                *([SystemMessage(prompt)] if isinstance(prompt := one["system_prompt"], str | list) else []),
                *(as_messages(one["messages"]) or ()),
            ]
            for one in self.given
        ]
        return [*lists, self.history.journal.input_of(self.call)]

    @cached_property
    def node(self) -> Author:
        task = next((span for span in around(self.history.journal, self.call) if span.kind == "node"), None)
        turn = next((span for span in around(self.history.journal, self.call) if span.kind == "turn"), None)
        # A recording and an older run have no spans of middleware.
        is_in_doubt = self.call.node == "model" and not (turn and turn.is_timed)
        return Author("node", self.call.node + " or its middleware" * is_in_doubt, task.id if task else None)

    def author(self, stage: int) -> Author:
        return Author("middleware", self.middleware[stage].name, self.middleware[stage].id)

    def may_have_changed(self, stage: int, parts: Iterable[str]) -> bool:
        said = self._shown(self.middleware[stage].output)
        return not said or not set(parts).isdisjoint(said["changed"])

    def stage_that_wrote(self, position: int) -> int | None:
        """Of a character of the system prompt. None if it was there before the first middleware."""
        prompts = [sent_text(one[0]) if one and role_of(one[0]) == "system" else "" for one in self.messages]
        for stage in reversed(range(len(self.middleware))):
            given, passed_on = prompts[stage : stage + 2]
            if given and (kept := passed_on.find(given)) >= 0:
                position = position - kept if kept <= position < kept + len(given) else -1
            else:
                position = given.find(passed_on[position : position + _PROBE]) if given else -1
            if position < 0:
                return stage
        return None

    def _shown(self, ref: str | None) -> dict[str, Any]:
        value = self.history.shown(ref) if ref else None
        return value if isinstance(value, dict) else {}


class Authors:
    """Owns what has been read of two calls of one agent, and of the steps between them."""

    def __init__(self, history: History, previous: ModelSpan, call: ModelSpan) -> None:
        self._history = history
        self._old, self._new = _Way(history, previous), _Way(history, call)
        self._marks: dict[int, tuple[BaseMessage, Hashable]] = {}  # by identity, so each is kept alive too

    def of_a_message(self, change: MessageChange) -> list[Author]:
        old = None if change.old is None else self._old.messages[-1][change.old]
        new = None if change.new is None else self._new.messages[-1][change.new]
        is_the_prompt = change.old == change.new == 0 and role_of(self._new.messages[-1][0]) == "system"
        if old and new and is_the_prompt and (found := self._of_the_prompt(sent_text(old), sent_text(new))):
            return found
        message = new or old
        assert message
        if change.kind == "moved":
            return [self._of_the_order(message)]
        stages = zip(*self._at_each_stage)
        counts = [(self._count(before, message), self._count(now, message)) for before, now in stages]
        gaps = [now - was if change.kind == "repeated" else bool(now) - bool(was) for was, now in counts]
        if (stage := _last_turn(gaps)) is not None:
            return [self._new.author(stage)]
        return self._in_the_state(message, is_gone=new is None) or [self._new.node]

    def of_parts(self, *parts: str, view: Callable[[Any], Any] = lambda part: part) -> Author:
        """Of a difference in parts of a middleware's request, or in what `view` takes from one."""
        stages = zip(self._old.given, self._new.given)
        gaps = [any(view(old.get(part)) != view(new.get(part)) for part in parts) for old, new in stages]
        stage = _last_turn([*gaps, True])
        if stage is None or not any(way.may_have_changed(stage, parts) for way in (self._old, self._new)):
            return self._new.node
        return self._new.author(stage)

    def of_a_tool(self, name: str) -> Author:
        """A middleware has each tool as its name and description, or in a provider's form."""

        def entries(tools: Any) -> list[Any]:
            return [
                one for one in tools or () if name in (declared(one) if isinstance(one, dict) else one[:1])
            ]

        return self.of_parts("tools", view=entries)

    def _of_the_prompt(self, old: str, new: str) -> list[Author]:
        """Several middleware may each add a piece to it."""
        change = text_change(old, new)
        is_an_addition = change.new_end > change.start
        way, end = (self._new, change.new_end) if is_an_addition else (self._old, change.old_end)
        places = [change.start, max(end - 1, change.start)]
        rest = change.fixed + end
        if old[change.old_end + change.fixed :] != new[change.new_end + change.fixed :]:
            places += [rest] * (rest < len(new if is_an_addition else old))
        stages = dict.fromkeys(way.stage_that_wrote(place) for place in places)
        if next(iter(stages)) is None:
            return []
        return [self._new.author(stage) for stage in stages if stage is not None]

    def _of_the_order(self, message: BaseMessage) -> Author:
        """Whoever last gave it another neighbour."""

        def neighbour(messages: Sequence[BaseMessage]) -> Hashable:
            marks = [self._mark(one) for one in messages]
            at = marks.index(self._mark(message)) if self._mark(message) in marks else 0
            return marks[at - 1] if at else None

        stages = zip(self._old.messages, self._new.messages)
        stage = _last_turn([neighbour(old) != neighbour(new) for old, new in stages])
        if stage is not None:
            return self._new.author(stage)
        orders = [neighbour(self._history.snapshot(step).messages) for step in self._steps]
        step = _last_turn(orders)
        return self._new.node if step is None else self._makers(self._steps[step + 1], None)[0]

    # The state

    def _in_the_state(self, message: BaseMessage, *, is_gone: bool) -> list[Author]:
        counts = [self._count(census, message) for census in self._in_each_state]
        moves = list(zip(self._steps[1:], pairwise(counts)))
        if not is_gone:
            # A hook that copies the messages to another key raises the count too.
            rises = [(was == 0, step.number, step) for step, (was, now) in moves if now > was]
            return self._makers(max(rises, key=lambda rise: rise[:2])[2], message) if rises else []
        if falls := [step for step, (was, now) in moves if now < was]:
            return self._makers(falls[-1], None)
        began_anew = self._steps and self._steps[0].id != self._old.call.checkpoint_id
        return [self._input_of(self._new.call)] if began_anew and not counts[-1] else []

    @cached_property
    def _steps(self) -> list[Step]:
        """From that of the previous call to that of this one, or else from the start of its subgraph."""
        history, steps = self._history, []
        for step in history.ancestors(history.step(self._new.call.checkpoint_id)):
            steps.append(step)
            if step.id == self._old.call.checkpoint_id:
                break
        return steps[::-1]

    def _makers(self, step: Step, message: BaseMessage | None) -> list[Author]:
        """The tasks that led to a step and wrote messages. Of several, those that wrote this one."""
        history, parent = self._history, self._history.parent(step)
        if step.source == "update" or parent is None:
            return [Author("edit", "an edit")]
        if history.ran(step) in ((START,), ()):
            tasks = history.journal.of(step.id, NodeSpan)
            return [self._input_of(tasks[0] if tasks else self._new.call)]
        keys = {*history.snapshot(step).message_lists, *history.snapshot(parent).message_lists}
        writers = [task for task in history.tasks(parent) if not keys.isdisjoint(task.keys)]
        if len(writers) > 1 and message:
            writers = self._who_wrote(parent, writers, message) or writers
        spans = {span.task_id: span.id for span in history.journal.of(parent.id, NodeSpan)}
        return [Author("node", task.node, spans.get(task.id)) for task in writers] or [self._new.node]

    def _who_wrote(self, step: Step, tasks: list[Task], message: BaseMessage) -> list[Task]:
        if step.id not in self._written:
            for task_id, _, value in self._history.writes(step):
                for one in as_messages(value if isinstance(value, list) else [value]) or ():
                    self._written[step.id][self._mark(one)].add(task_id)
        return [task for task in tasks if task.id in self._written[step.id][self._mark(message)]]

    @cached_property
    def _written(self) -> dict[str, dict[Hashable, set[str]]]:
        """By step, the tasks that wrote each message."""
        return defaultdict(lambda: defaultdict(set))

    def _input_of(self, span: Span) -> Author:
        graph = next(
            (one for one in around(self._history.journal, span) if one.kind in ("turn", "graph")), None
        )
        return Author("input", "the input", graph.id if graph else None)

    # Counting a message

    @cached_property
    def _at_each_stage(self) -> list[list[_Census]]:
        return [list(map(self._census, way.messages)) for way in (self._old, self._new)]

    @cached_property
    def _in_each_state(self) -> list[_Census]:
        lists = (self._history.snapshot(step).message_lists.values() for step in self._steps)
        return [self._census(one for messages in state for one in messages) for state in lists]

    def _census(self, messages: Iterable[BaseMessage]) -> _Census:
        census = defaultdict(list)
        for message in messages:
            census[self._mark(message)].append(message.id)
        return census

    def _count(self, census: _Census, message: BaseMessage) -> int:
        """A copy that has no id counts too."""
        return sum(id == message.id or not (id and message.id) for id in census.get(self._mark(message), ()))

    def _mark(self, message: BaseMessage) -> Hashable:
        """Without its images, which LangChain gives another form on their way to the model."""
        if id(message) not in self._marks:
            calls = [(call["name"], repr(call["args"])) for call in getattr(message, "tool_calls", ())]
            self._marks[id(message)] = message, (role_of(message), message.text, *calls, *call_ids(message))
        return self._marks[id(message)][1]


def _last_turn(values: Sequence[object]) -> int | None:
    """The position of the last value that the next one differs from."""
    return next((n for n in reversed(range(len(values) - 1)) if values[n] != values[n + 1]), None)


def names_of(authors: Iterable[Author]) -> str:
    named = (f"the middleware {one.name}" if one.kind == "middleware" else one.name for one in authors)
    return " and ".join(dict.fromkeys(named))
