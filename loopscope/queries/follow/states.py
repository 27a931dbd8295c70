"""Where the state gained or lost the text: at an input, a node, a reducer or an edit."""

from collections import Counter, defaultdict

from loopscope.model.channels import RESUME, START
from loopscope.model.namespaces import Namespace
from loopscope.model.spans import NodeSpan, Span
from loopscope.model.steps import Step
from loopscope.queries.follow.contents import Content, Holder, Text, items_of, part_of
from loopscope.queries.follow.trail import OF_ITS_OWN, Trail, Visit, listed, origin_unless

_Write = tuple[Visit | None, Content | None]


def is_stepped(task: Span, graph: Span) -> bool:
    """Not so in a subgraph that keeps no checkpoints, whose work is filed under a step of its caller."""
    return graph.kind == "turn" or task.checkpoint_id != graph.checkpoint_id


class States:
    """Owns which steps have been compared with their parents, and the tasks that ran from each."""

    def __init__(self, trail: Trail, tasks_from: Counter[str]) -> None:
        self._trail = trail
        self._matches = trail.matches
        self._unvisited = tasks_from  # by checkpoint
        self._tasks: dict[str, dict[str, Visit]] = defaultdict(dict)  # the last attempts, by checkpoint
        self._done: set[str] = set()

    def reach(self, step: Step | None, graph: Visit | None) -> None:
        """Compare each step up to this one with the one before it."""
        new = []
        while step and step.id not in self._done and step.id in self._trail.index.steps:
            self._done.add(step.id)
            new.append(step)
            step = self._trail.history.parent(step)
        for one in reversed(new):
            self._compare(one, graph)
        if graph and new:
            graph.ends_at = new[0]

    def begin_task(self, task: Visit) -> None:
        trail, given = self._trail, self._trail.index.values(task.span).get("input")
        if _has_steps(task):
            self.reach(task.at, task.outer)
            task.given = bool(trail.keys_at(task.at))
        if given in self._matches and not task.given:
            task.given = True
            if not trail.moments:
                more = "It may be a default of the state's schema, or come from a key that is not stored."
                trail.note("origin", task, "input", given, f"{task.title} was given it", more)
            elif _has_steps(task):
                clause = f"{task.title} was given it outside the state, as by a Send"
                trail.note("carried", task, "input", given, clause)
        answers = (one for key, one in self._writes_of(task) if key == RESUME and one in self._matches)
        if not task.given and (answer := next(answers, None)):
            self._note_an_answer(task, answer)

    def _note_an_answer(self, task: Visit, answer: Content) -> None:
        """All attempts of a task share its writes, so the one that asked seems to have its answer too."""
        assert task.at
        earlier = self._tasks[task.at.id].get(Namespace(task.span.task).task_id)
        has_asked = task.span.is_timed and task.span.status == "waiting"
        if task.turn.given or (earlier and earlier.given):
            task.given = True
        elif not has_asked:
            task.given, clause = True, f"the user's answer to {task.title} had it"
            self._trail.note("origin", task, "answer", answer, clause)

    def end_task(self, task: Visit) -> Content | None:
        """Gives what it returned or wrote, if that has the text."""
        trail, values = self._trail, self._trail.index.values(task.span)
        writes = [write for write in self._writes_of(task) if write[0] != RESUME and task.span.status == "ok"]
        written = next((content for _, content in writes if content in self._matches), None)
        made = next((one for one in (written, values.get("output")) if one in self._matches), None)
        if task.span.status == "waiting" and made:
            event = origin_unless(task.has)
            trail.note(event, task, "question", made, f"{task.title} asked a question with it")
        elif made and not task.has:
            self._note_its_origin(task, made)
        if task.span.status == "ok" and not _has_steps(task) and made and not task.given:
            trail.note("carried", task, "update", made, f"{task.title} returned it")
        elif task.span.status == "ok" and made and not (written or task.given):
            self._note_unwritten(task, made)
        elif task.got and not (made or task.given) and all(content for _, content in writes):
            self._note_unkept(task)
        return made

    def leave_task(self, task: Visit) -> None:
        if not (task.at and _has_steps(task)):
            return
        self._tasks[task.at.id][Namespace(task.span.task).task_id] = task
        self._unvisited[task.at.id] -= 1
        if not self._unvisited[task.at.id]:
            for later in self._trail.history.followers(task.at):
                self.reach(later if later.source == "loop" else None, task.outer)

    def _writes_of(self, task: Visit) -> list[tuple[str, Content | None]]:
        known = self._trail.index.steps.get(task.at.id) if task.at else None
        return known.writes.get(Namespace(task.span.task).task_id, []) if known else []

    def _note_its_origin(self, task: Visit, made: Content | None) -> None:
        """Without its calls, the kind of message is all that tells whose it is."""
        trail, message = self._trail, self._matches.message(made)
        clause, more = f"{task.title} wrote it", trail.failure_in(task) or OF_ITS_OWN
        if task.at and not trail.history.journal.has_all_calls_from(trail.history.root_of(task.at).id):
            more = "Its calls are not recorded, so it may be from its code, a model or a tool."
            if message and message.role == "tool":
                clause, more = f"{task.title} wrote it in a result of the tool {message.name}".strip(), ""
            elif message and message.role == "ai":
                clause += " in a model's reply"
                more = "The request is not recorded. The model may have been sent it, or have worked it out."
        trail.note("origin", task, "update", made, clause, more)

    def _note_unwritten(self, task: Visit, made: Content) -> None:
        keys = [key for key, _ in self._matches.entries(_update_in(made)) if key]
        if keys:  # otherwise it is in a Send, or in a Command for the parent graph
            clause = f"{task.title} returned it under {listed(keys)}, which the state did not take"
            self._trail.note("lost", task, "update", made, clause, "Is that key in the state's schema?")

    def _note_unkept(self, task: Visit) -> None:
        assert task.got_from
        if task.span.status in ("ok", "error") and task.got_from.span.status == "ok" and not task.subgraph:
            task.dropped = True
            ending = "did not write it to the state" if task.span.status == "ok" else "then failed"
            clause = f"{task.title} got it from {task.got_from.title}, and {ending}"
            self._trail.note("lost", task, "update", task.got, clause)

    def _compare(self, step: Step, graph: Visit | None) -> None:
        trail, parent = self._trail, self._trail.history.parent(step)
        if any(one and trail.index.steps[one.id].problem for one in (step, parent)):
            return
        before, now = trail.keys_at(parent), trail.keys_at(step)
        if now == [START] and not (step.namespace or before or (graph and graph.given)):
            given = trail.state_at(step, START)
            trail.note("origin", graph, "input", given, "the user's input had it", shown_by=step)
        writes = self._writes_to(step, parent)
        for key in now:
            if key not in before and key != START:
                self._note_gain(step, key, writes.get(key, []), graph, is_known=bool(before) or START in now)
        for key in dict.fromkeys([*before, *writes]):
            if key not in now and key != START:
                self._note_loss(step, key, writes.get(key, []), graph, was_there=key in before)
        if before == [START] and not now and not any(self._having(one) for one in writes.values()):
            clause = "the input had it under a key that the graph does not take"
            trail.note("lost", graph, "input", trail.state_at(parent, START), clause, shown_by=step)

    def _writes_to(self, step: Step, parent: Step | None) -> dict[str, list[_Write]]:
        """By key. The input's have no task."""
        writes: dict[str, list[_Write]] = defaultdict(list)
        if parent and step.source == "loop":
            for task_id, own in self._trail.index.steps[parent.id].writes.items():
                for key, content in own:
                    if key != RESUME:
                        writes[key].append((self._tasks[parent.id].get(task_id), content))
        return writes

    def _having(self, writes: list[_Write]) -> list[_Write]:
        return [write for write in writes if write[1] in self._matches]

    def _note_gain(
        self, step: Step, key: str, writes: list[_Write], graph: Visit | None, *, is_known: bool
    ) -> None:
        trail, content, place = self._trail, self._trail.state_at(step, key), f"state.{key}"
        parent = trail.history.parent(step)
        unknown = [task for task, written in writes if task and written is None]
        writers = [task for task, _ in self._having(writes)] or [task for task in unknown if task.got]
        if not writers and len(unknown) == 1:
            if not unknown[0].has:
                self._note_its_origin(unknown[0], content)
            unknown[0].given, writers = True, [unknown[0]]
        if writers and writers[0]:
            clause = f"{writers[0].title} wrote it to `{key}`"
            trail.note("carried", writers[0], place, content, clause, shown_by=step)
        elif step.source == "update":
            event = origin_unless(is_known)
            trail.note(event, graph, place, content, f"an edit put it into `{key}`", shown_by=step)
        elif changer := self._changed_in_place(parent, key):
            clause = f"{changer.title} put it into `{key}` by changing that in place"
            trail.note(origin_unless(changer.has), changer, place, content, clause, shown_by=step)
        elif parent is None and not (graph and graph.given):
            clause = f"`{key}` had it where the record begins"
            trail.note("origin", graph, place, content, clause, "What came before is unknown.", step)
        elif parent is None or (parent.source == "input" and not self._tasks[parent.id]):
            event = origin_unless(is_known or (graph and graph.given))
            trail.note(event, graph, place, content, f"the input put it into `{key}`", shown_by=step)
        else:
            task = next((task for task, _ in writes if task and not (unknown or writers)), None)
            is_a_gap = parent.number + 1 != step.number or not trail.index.steps[parent.id].writes
            if unknown or writers or (is_a_gap and not self._tasks[parent.id]):
                more = "It is not recorded which task wrote it."
            else:
                more = "No write has it. Its reducer may have made it, or a node changed the state in place."
            clause = f"it appeared in `{key}`"
            trail.note(origin_unless(is_known), task or graph, place, content, clause, more, step)

    def _note_loss(
        self, step: Step, key: str, writes: list[_Write], graph: Visit | None, *, was_there: bool
    ) -> None:
        trail, more = self._trail, ""
        content = trail.state_at(trail.history.parent(step), key)
        if having := self._having(writes):
            task, content = having[-1]
            why = self._by_its_reducer(step, key, writes) or "the key did not keep it"
            clause = f"{task.title if task else 'the input'} wrote it to `{key}`, but {why}"
        elif not was_there:
            return
        elif step.source == "update":
            task, clause = None, f"an edit took it out of `{key}`"
        elif task := self._changed_in_place(trail.history.parent(step), key):
            clause = f"{task.title} took it out of `{key}` by changing that in place"
        elif writes:
            task, written = next((one for one in writes if _removes(one[1])), writes[-1])
            clause = f"{task.title if task else 'the input'} {self._how(step, key, writes, written)}"
            instead = _first_text(written)
            more = f"{trail.failure_in(task)} " + f"It wrote: {trail.said(instead)}" * bool(instead)
        else:
            task, clause = None, f"`{key}` no longer had it, though no node wrote there"
        trail.note("lost", task or graph, f"state.{key}", content, clause, more, step)

    def _changed_in_place(self, step: Step | None, key: str) -> Visit | None:
        """Of the tasks that ran from it. Only a stepped run knows."""
        for task in self._tasks[step.id].values() if step else ():
            changes = task.span.changes if isinstance(task.span, NodeSpan) else []
            if any(change["key"] == key and change["leaks"] for change in changes):
                return task
        return None

    def _by_its_reducer(self, step: Step, key: str, writes: list[_Write]) -> str:
        """As the end of a clause. Empty if the key has just what was written, whatever its channel is."""
        if any(written is self._trail.state_at(step, key) for _, written in writes):
            return ""
        shape = self._trail.history.shape_of(step)
        channel = shape.channels.get(key) if shape else None
        name = channel.reducer.rpartition(".")[2].lstrip("_") if channel else ""
        is_a_reducers = name or self._trail.state_at(step, key)
        return " ".join(filter(None, ["its reducer", name, "did not keep it"])) if is_a_reducers else ""

    def _how(self, step: Step, key: str, writes: list[_Write], written: Content | None) -> str:
        if written is None:
            return f"left `{key}` without it"
        if _removes(written):
            return f"removed it from `{key}`"
        reduced = self._by_its_reducer(step, key, writes)
        return (
            f"wrote to `{key}`, and {reduced}" if reduced else f"replaced `{key}` with a value that lacks it"
        )


def _has_steps(task: Visit) -> bool:
    return bool(task.at and task.outer and is_stepped(task.span, task.outer.span))


def _update_in(returned: Content) -> Content | None:
    """Of a dict or a Command. One for the parent graph has none for this graph."""
    if part_of(returned, "goto") is None:
        return returned
    return None if part_of(returned, "graph") else part_of(returned, "update")


def _messages_in(written: Content | None) -> list[Holder]:
    items = [written, *(one for _, one in items_of(written))]
    return [one for one in items if isinstance(one, Holder) and one.role]


def _removes(written: Content | None) -> bool:
    return any(message.role == "remove" for message in _messages_in(written))


def _first_text(written: Content | None) -> str:
    """Of the first message that takes the place of others, or of a plain value."""
    contents = (part_of(message, "content") for message in _messages_in(written))
    text = next((one for one in (written, *contents) if isinstance(one, Text)), None)
    return text.text if text else ""
