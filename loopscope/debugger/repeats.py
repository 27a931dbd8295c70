"""Names the tool calls that have finished, and that going on from a step would make a second time.

LangGraph keeps the result of a whole task or nothing. If one call of a ToolNode sends a mail and the other
raises or asks, the node starts over and sends the mail again.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from loopscope.analysis.cost import unknown_calls
from loopscope.debugger.repetition import Repetition
from loopscope.debugger.ways import Way
from loopscope.history.history import History
from loopscope.history.tasks import Task
from loopscope.model.channels import PULL_PATH
from loopscope.model.journal import Asked
from loopscope.model.namespaces import Namespace
from loopscope.model.spans import ModelSpan, ToolSpan
from loopscope.model.steps import Step
from loopscope.privacy.policy import hide
from loopscope.values.messages import call_text
from loopscope.values.plain import shorten

_MOST_PER_TOOL = 2
_LONGEST_CALL = 100


def tool_warnings(
    history: History, way: Way, only: Collection[str] | None = None, served: Repetition | None = None
) -> list[str]:
    """`only` has the nodes that are to run from the way's own step, if an edit has chosen them anew."""
    chain = history.enclosing(way.step)
    resumed = list(_resumed_steps(history, chain[-1], {step.namespace: step for step in chain}, way))
    calls = [call for step in resumed for call in _of_unfinished_tasks(history, step)]
    if way.afresh:
        depth = len(way.step.path)
        own = tool_calls_under(history, way.step)
        calls += [call for call in own if only is None or Namespace(call.task).path[depth] in only]
    calls = [call for call in calls if not (served and served.serves(call))]
    unknown = [node for step in resumed for node in _unrecorded(history, step)]
    return finished_calls_warnings(history, calls) + [
        f"It is unknown which tool calls of {node} had finished, because they were not recorded. "
        "It starts over, and makes them all."
        for node in dict.fromkeys(unknown)
    ]


def finished_calls_warnings(history: History, calls: Iterable[ToolSpan]) -> list[str]:
    """One for each tool, so that many calls of a harmless tool cannot crowd out the one that matters."""
    by_tool: dict[str, dict[tuple[str | None, str], ToolSpan]] = {}
    for call in sorted(calls, key=lambda call: call.started):
        if call.output is not None:  # each attempt has a record of the same call
            by_tool.setdefault(call.name, {})[call.call_id, call.input] = call
    return [_warning(history, list(same.values())) for same in by_tool.values()]


def tool_calls_under(history: History, step: Step) -> Iterator[ToolSpan]:
    """Those of the step's own tasks, and of every subgraph that they ran."""
    yield from history.journal.of(step.id, ToolSpan)
    for child in history.children(step):
        yield from tool_calls_under(history, child)


def _warning(history: History, calls: list[ToolSpan]) -> str:
    shown = calls if len(calls) <= _MOST_PER_TOOL else calls[:1]
    named = ", ".join(_call_text(history, call) for call in shown)
    more = f" and {len(calls) - 1} more of its calls" * (shown != calls)
    nodes = ", ".join(dict.fromkeys(" › ".join(Namespace(call.task).path) or call.node for call in calls))
    return f"{named}{more} finished already, and may be called again when {nodes} starts over."


def _call_text(history: History, call: ToolSpan) -> str:
    given = hide(history.journal.item(call.input))
    arguments = given if isinstance(given, dict) else {"input": given}
    return shorten(call_text({"name": call.name, "args": arguments}), _LONGEST_CALL)


def _resumed_steps(history: History, step: Step, chosen: Mapping[str, Step], way: Way) -> Iterator[Step]:
    """The steps whose unfinished tasks run. A subgraph goes on from its newest, unless one is `chosen`."""
    if way.afresh and step == way.step:
        return
    yield step
    for head in history.child_heads(step):
        if not any(_is_kept(task) and task.hosts(head) for task in history.tasks_and_calls(step)):
            yield from _resumed_steps(history, chosen.get(head.namespace, head), chosen, way)


def _is_kept(task: Task) -> bool:
    return task.finished or task.handled


def _of_unfinished_tasks(history: History, step: Step) -> Iterator[ToolSpan]:
    calls = history.journal.of(step.id, ToolSpan)
    kept = [task for task in history.tasks_and_calls(step) if _is_kept(task)] if calls else []
    ids = {task.id for task in kept}
    functions = [task for task in kept if not task.node]
    for call in calls:
        if ids.isdisjoint(Namespace(call.task).task_ids) and not any(_made(one, call) for one in functions):
            yield call


def _made(function: Task, call: ToolSpan) -> bool:
    """A call inside a @task function counts as its node's, and only its place names the function.

    The place has the number of each Send and function on the way. The path has those, each with a flag.
    """
    if PULL_PATH in function.path and f"{PULL_PATH}{call.node}, " not in function.path:
        return False
    wanted = [int(number) for number in re.findall(r"\b\d{10}\b", function.path)[::2]]
    labels = [label.partition("[") for label in call.place]
    node = max((n for n, (name, _, _) in enumerate(labels) if name == call.node), default=0)
    found = [int(number[:-1]) for _, _, number in labels[node:] if number[:-1].isdigit()]
    return bool(wanted) and found[: len(wanted)] == wanted


def _unrecorded(history: History, step: Step) -> list[str]:
    """The tool nodes that another program began. One that a Send started has a single call."""
    shape = history.shape_of(step) if unknown_calls(history, step) else None
    if shape is None:
        return []
    begun = (task for task in history.tasks(step) if not _is_kept(task) and task.path.startswith(PULL_PATH))
    return [task.node for task in begun if shape.tools(task.node)]


def reply_warnings(history: History, step: Step, call: ModelSpan, tried: Repetition) -> tuple[str, ...]:
    """What runs again for a tried reply, besides the node that made the call."""
    root = history.root_of(step)
    beside = list(history.next(root))
    if (own := step.path[0] if step.path else call.place[0].partition("[")[0]) in beside:
        beside.remove(own)
    names = ", ".join(dict.fromkeys(beside))
    warnings = [f"{names} ran beside it, and will run again. Calls that are the same are served."] * bool(
        beside
    )
    if step.path:
        warnings.append(
            f"The subgraph in {own} runs again from its first node to its end. "
            "Its calls before this one get the outcomes that they had, and those after it are made."
        )
    if any(one.task_id == Namespace(call.task).task_id for one in history.journal.of(step.id, Asked)):
        warnings.append(
            f"{call.node} asked a question. If it asks again, your answer runs it from its start, and it "
            "then calls the model with the code's own prompt."
        )
    made = [one for one in tool_calls_under(history, root) if not tried.serves(one)]
    return (*warnings, *finished_calls_warnings(history, made))
