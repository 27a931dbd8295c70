"""The rules for going on from a stored step, and what each way of doing so runs again."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from loopscope.history.history import History
from loopscope.history.tasks import Task
from loopscope.model.commands import Start
from loopscope.model.errors import LoopscopeError
from loopscope.model.spans import NodeSpan
from loopscope.model.steps import Step
from loopscope.model.storage import Address


@dataclass(frozen=True)
class Way:
    """How a new stream goes on from a step."""

    step: Step
    afresh: bool = False  # on a new branch, where all of the step's tasks run, finished or not

    @property
    def starts_subgraphs_over(self) -> bool:
        return self.afresh and not self.step.namespace

    def repeats(self, history: History) -> list[str]:
        return list(restart_warnings(history, self.step)) if self.afresh else []


def way_on(history: History, step: Step) -> Way:
    """Keeps what has finished, wherever LangGraph can."""
    chain = history.enclosing(step)
    if any(map(history.led_to, chain)):
        return way_again(history, step)
    step = next(one for one in chain if is_open(history, one))
    if not _can_stay(history, step):
        return way_again(history, step)
    # A subgraph compiled with checkpointer=True is rewound to this branch only by starting afresh.
    branched = any(one.is_edit_or_rerun for one in history.order if not one.namespace)
    return Way(step, branched and not step.namespace and _remembers(history) and not has_begun(history, step))


def way_again(history: History, step: Step) -> Way:
    """Runs a step's tasks again. A subgraph that has returned can only start over."""
    in_place = is_open(history, step) and history.shape_of(step) is not None
    return Way(step if in_place else history.root_of(step), afresh=True)


def has_begun(history: History, step: Step) -> bool:
    return bool(history.children(step) or history.tasks_and_calls(step))


def is_open(history: History, step: Step) -> bool:
    """Whether the task that runs a step's subgraph is still unfinished, and can be resumed."""
    owner = history.owner(step)
    if owner is None:
        return not step.namespace
    done = any(task.finished and task.hosts(step) for task in history.tasks(owner))
    moved_on = done or history.led_to(owner) or _is_followed(history, step, owner)
    return not moved_on and _can_stay(history, owner) and is_open(history, owner)


def _can_stay(history: History, step: Step) -> bool:
    """Whether a step's unfinished tasks can run on it, although the thread may have a newer branch."""
    if step == history.head(step.namespace):
        return True
    shape = history.shape_of(step)
    if shape is None or _remembers(history):
        return False
    # A DeltaChannel is rebuilt from the writes on earlier steps, so the other branch would get these too.
    has_deltas = shape.keys_of_kind("delta")
    return not (has_deltas and history.followers(step))


def _remembers(history: History) -> bool:
    return any(inner.remembers for _, inner in history.shape.walk()) if history.shape else False


def _is_followed(history: History, step: Step, owner: Step) -> bool:
    """Whether the task called another subgraph after this one returned. That one would keep its old input."""
    head, task = history.head(step.namespace), step.task_namespace
    later = [other for other in history.child_heads(owner) if other != head and other.task_namespace == task]
    return not history.next(head) and any(history.branch(other)[0].id > head.id for other in later)


def tasks_beside(history: History, step: Step) -> Iterator[Task]:
    """The tasks that run in parallel with those around a subgraph's step. A resume runs the unfinished."""
    chain = history.enclosing(step)
    for inner, outer in zip(chain, chain[1:]):  # noqa: RUF007
        yield from (task for task in history.tasks(outer) if not task.hosts(inner))


def needs_a_copy(history: History, way: Way) -> bool:
    """Whether we must make the new branch, because LangGraph would not."""
    if way.step.namespace:  # it forks a subgraph only by starting it over
        return way.afresh
    forks = history.shape is not None and history.shape.rewinds
    return way.afresh and not forks and not _is_a_new_branch(history, way.step)


def _is_a_new_branch(history: History, step: Step) -> bool:
    return step.is_edit_or_rerun and step == history.head() and not has_begun(history, step)


def start_of(history: History, way: Way) -> Start:
    """Where the runtime's saver is to make LangGraph begin."""
    step = way.step
    if not way.afresh:
        return Start(Address(history.thread_id), {one.namespace: one.id for one in history.enclosing(step)})
    address = Address(history.thread_id, "", step.id)
    if _is_a_new_branch(history, step):
        return Start(address)
    # It would not fork from an edit that is the newest, and would mix two attempts there.
    return Start(address, {"": step.parent} if step.parent else {}, step.number)


def edits_up_to(history: History, tip: Step) -> list[Step]:
    """In its own run of a subgraph."""
    return [one for one in history.branch(tip) if one.owner == tip.owner and one.source == "update"]


def _edits_under(history: History, step: Step) -> Iterator[Step]:
    for head in history.child_heads(step):
        yield from edits_up_to(history, head)
        for inner in (one for one in history.branch(head) if one.owner == head.owner):
            yield from _edits_under(history, inner)


def restart_warnings(history: History, step: Step, kept: Collection[Step] = ()) -> Iterator[str]:
    """What going on from a step on a new branch will do over. `kept` has the edits that are made again."""
    if history.shape and not history.shape.rewinds and _remembers(history):
        yield (
            "This release of LangGraph does not rewind a subgraph that has checkpointer=True. It will go on "
            "from its newest step, and ignore the input that this branch gives it. 1.1.10 rewinds it."
        )
    if children := sorted({child.path[len(step.path)] for child in history.child_heads(step)}):
        yield f"LangGraph will restart the whole subgraph in {', '.join(children)} from its first node."
    for edit in (one for one in _edits_under(history, step) if one not in kept):
        yield (
            f"Your edit inside {' › '.join(edit.path)} (step {edit.number}) stays on the old branch. That "
            "subgraph runs without it, and may make new calls."
        )
    done = [task.node for task in history.tasks(step) if task.finished]
    if done and not history.led_to(step):
        yield finished_warning(done)


def finished_warning(nodes: list[str]) -> str:
    names = ", ".join(dict.fromkeys(nodes))
    return f"{names} finished already at this step, and will run again on the new branch."


def resume_warnings(history: History, step: Step) -> Iterator[str]:
    """What a new stream runs again on its way back into the subgraphs that were begun."""
    for node in dict.fromkeys(_callers(history, history.root_of(step))):
        yield f"To get back into its subgraph, {node} runs again up to where it calls it."
    yield from retry_warnings(list(tasks_beside(history, step)))
    yield from cut_off_warnings(history, step)


def _callers(history: History, step: Step) -> Iterator[str]:
    """The nodes that have begun a subgraph and not finished, unless they are nothing but that subgraph."""
    shape = history.shape_of(step)
    for child in history.child_heads(step):
        if is_open(history, child):
            node = child.path[len(step.path)]
            host = shape.parts.get(node) if shape else None
            if not (host and host.is_a_graph):
                yield node
            yield from _callers(history, child)


def retry_warnings(tasks: list[Task]) -> Iterator[str]:
    if failed := [task.node for task in tasks if task.raised and not task.handled]:
        yield f"{', '.join(dict.fromkeys(failed))} failed beside it, and will run again."


def cut_off_warnings(history: History, step: Step) -> Iterator[str]:
    if nodes := ", ".join(dict.fromkeys(_cut_off(history, history.root_of(step)))):
        yield (
            f"{nodes} had begun when a node beside it failed, and LangGraph kept no result. "
            "It will run again, though its work may be done."
        )


def _cut_off(history: History, step: Step) -> Iterator[str]:
    """An async graph cancels such nodes. A sync one waits for them, but may stop storing just before."""
    tasks, children = history.tasks(step), history.child_heads(step)
    if any(task.raised for task in tasks):
        with_result = Counter(task.node for task in tasks if task.raised or task.error is None)
        without = Counter(history.next(step)) - with_result
        began = {record.node for record in history.journal.of(step.id, NodeSpan)}
        began |= {task.node for task in tasks}
        resumable = {child.path[len(step.path)] for child in children}
        yield from (node for node in without if node in began - resumable)
    for child in children:
        if is_open(history, child):
            yield from _cut_off(history, child)


def check_editable(history: History, step: Step) -> None:
    """Raises if LangGraph would drop the edit."""
    shape = history.shape_of(step)
    if problem := history.snapshot(step).problem:
        raise LoopscopeError(problem)
    if shape is None:
        raise LoopscopeError(
            "This subgraph is built while its node runs, so its edges are unknown and it cannot be edited. "
            "Edit the step before it, or build the subgraph at import."
        )


def check_pending_nodes(history: History, step: Step) -> None:
    """LangGraph would skip a node that the code no longer has, and the run would seem to finish."""
    shape = history.shape_of(step)
    if shape and (gone := [node for node in history.next(step) if node not in shape.parts]):
        raise LoopscopeError(
            f"This step is waiting to run {', '.join(dict.fromkeys(gone))}, "
            "which no longer exists in the graph. "
            "Go back to an earlier step and rerun from there."
        )
