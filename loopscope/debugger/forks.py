"""The host's part of a fork: what the runtime must know of the step, the warnings, and storing the result."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from loopscope.debugger.repeats import tool_calls_under
from loopscope.debugger.ways import check_editable, restart_warnings
from loopscope.history.budget import steps_left
from loopscope.history.history import History
from loopscope.history.routes import last_run_step, routes_into
from loopscope.model.channels import END
from loopscope.model.commands import LastRun, PlanFork, PlannedFork, RanTask, RecordedRoute
from loopscope.model.edits import ChangeMessage, Edit, RepairMessages
from loopscope.model.spans import ToolSpan
from loopscope.model.steps import Step
from loopscope.stores.own.runs import RunInfo
from loopscope.values.messages import MODEL_INPUT_KEY


@dataclass(frozen=True)
class PendingFork:
    """Holds a fork that is worked out, and not stored until `commit`."""

    history: History
    step: Step
    planned: PlannedFork
    edit: Edit | None

    def commit(self) -> Step:
        history, step, put = self.history, self.step, self.planned.checkpoint
        for writes in self.planned.writes:
            history.store.serve(writes)
        history.store.serve(put)
        known = {"lc_agent_name": step.agent_name, **put.metadata}
        history.add(Step.from_metadata(put.id, step.namespace, step.id, known))
        return history.step(put.id)

    def warnings(self) -> Iterator[str]:
        history, edited = self.history, self.planned.edited
        yield from restart_warnings(history, self.step)
        yield from self._unknown_tools()
        if edited and self.planned.sent:
            yield (
                f"{', '.join(self.planned.sent)} was sent its own input. Edited tool calls reach it; "
                "other edits do not."
            )
        edits_the_conversation = history.snapshot(self.step).messages_key in edited
        if edits_the_conversation and MODEL_INPUT_KEY not in edited and self._hook_just_ran():
            yield (
                f"The model reads {MODEL_INPUT_KEY}, which keeps its value until the pre-model "
                "hook runs again."
            )

    def _unknown_tools(self) -> Iterator[str]:
        """They are not refused: a graph may add tools as it runs, and a model may make one up."""
        names = self.edit.tool_names if isinstance(self.edit, ChangeMessage) else None
        shape = self.history.shape_of(self.step)
        known = sorted(shape.all_tools or shape.tool_names) if shape else []
        for name in (names or {}).values():
            if known and name.strip() not in known:
                yield f"This graph has no tool {name.strip()}. Its tools are: {', '.join(known)}."

    def _hook_just_ran(self) -> bool:
        before = self.history.parent(last_run_step(self.history, self.step))
        return before is not None and any(MODEL_INPUT_KEY in task.keys for task in self.history.tasks(before))


def plan_fork(
    history: History,
    step: Step,
    edit: Edit | None,
    info: RunInfo,
    limit: int,
    recorded: RecordedRoute | None = None,
) -> PendingFork:
    """Work out an edit without storing or running anything. With none, the fork is a copy of the step."""
    check_editable(history, step)
    if isinstance(edit, RepairMessages):
        edit = RepairMessages(_call_endings(history, step))
    settings = info.config, info.context, steps_left(history, step, limit)
    command = PlanFork(history.ref(step), step.number, edit, _last_run(history, step), *settings, recorded)
    return PendingFork(history, step, history.ask(command), edit)


def _call_endings(history: History, step: Step) -> dict[str, str]:
    """How each tool call on the way to a step last ended. The model reads this, and may act on it."""
    steps = history.branch(history.root_of(step))
    calls = (call for one in steps for call in tool_calls_under(history, one))
    return {
        call.call_id: _ending(call) for call in sorted(calls, key=lambda one: one.started) if call.call_id
    }


def _ending(call: ToolSpan) -> str:
    if call.error is not None:
        return f"This call failed: {call.error}"
    if call.asked is not None:
        return "This call began, and stopped to ask a question."
    return "This call ran, but its result is missing."


def _last_run(history: History, step: Step) -> LastRun | None:
    origin = last_run_step(history, step)
    parent, ran = history.parent(origin), history.ran(origin)
    if parent is None or not ran:
        return None
    tasks = history.tasks(parent)
    gotos = [route for route in routes_into(history, origin) if route.kind == "goto" and route.target != END]
    return LastRun(
        history.ref(parent),
        history.ref(origin),
        [RanTask(task.id, task.node, task.keys) for task in tasks if not task.handled],
        list((Counter(ran) - Counter(task.node for task in tasks)).elements()),
        [(route.task_id, route.trigger.position) for route in gotos if route.trigger],
    )
