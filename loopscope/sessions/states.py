"""What a run is doing now, in the records that the page is sent."""

import time
from dataclasses import asdict

from loopscope.debugger.events import RunState
from loopscope.debugger.stop import Stop
from loopscope.designs.designs import Design
from loopscope.designs.graph.spec import GraphSpec, ModelUser, agents_of, model_users
from loopscope.designs.spec import LoopSpec
from loopscope.model.errors import StorageError
from loopscope.sessions.protocol import BreakpointView, Place, Running, State, Streaming, WaitingView
from loopscope.stores.own.runs import WaitingInput
from loopscope.values.messages import describe_input
from loopscope.values.plain import to_json

_LONGEST_INPUT = 4000  # characters. It is in every reply while it waits


def waiting_view(waiting: WaitingInput) -> WaitingView:
    text = to_json(waiting.input, 2)
    shown = text[:_LONGEST_INPUT] + "…" * (len(text) > _LONGEST_INPUT)
    return WaitingView(waiting.after, describe_input(waiting.input), shown)


def live_state(run: RunState, tokens: list[Streaming]) -> State:
    now = time.monotonic()
    return State(
        place_of(run.stop),
        run.revision,
        stepped=run.info.stepped,
        busy=run.busy,
        cancelling=run.cancelling,
        waiting_for=run.waiting_for,
        paused=[step.id for step in run.held],
        running=[Running(task.node, now - task.since, task.prompt) for task in run.running],
        tokens=tokens,
        breakpoints=[BreakpointView(**asdict(point), label=point.label) for point in run.breakpoints],
    )


def place_of(stop: Stop) -> Place:
    point = stop._hit and stop._hit.point
    after = point.target if point and point.kind == "after" and point.path == stop.path else ""
    note = stop.note
    if isinstance(stop.error, StorageError):  # there is no record of it, so no step shows it
        note = f"{stop.error} A node whose result could not be stored will run again."
    return Place(stop.checkpoint_id, stop.reason, note, after)


def model_label(design: Design) -> str | None:
    if isinstance(design, GraphSpec):
        parts: list[LoopSpec | ModelUser] = [
            *(agent.loop for agent in agents_of(design)),
            *model_users(design),
        ]
        return ", ".join(dict.fromkeys(map(_model_title, parts))) or None
    return _model_title(design)


def _model_title(user: LoopSpec | ModelUser) -> str:
    name = user.model
    if isinstance(user, LoopSpec):
        name = user.context_models.get(user.context_model or "", name)
    return {"scripted": "scripted model", "human": "you are the model"}.get(name.split(":")[0], name)
