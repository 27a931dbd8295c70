"""Accepts today's behaviour: runs a recording to its end, and gives the recording of that run."""

from collections.abc import Callable
from dataclasses import replace

from loopscope.analysis.traces.differences import Difference
from loopscope.analysis.traces.excerpts import headline, sides
from loopscope.analysis.traces.trace import Subgraph, TracedCall, TraceStep, calls_in, walk
from loopscope.model.errors import LoopscopeError
from loopscope.recordings.player import Player
from loopscope.recordings.recording import Recording, generated_by

MOST_NEW_STEPS = 200  # in one turn


class Unfinished(LoopscopeError):
    """Today's code cannot be run to its end on what the recording has."""


def play_with_changes(player: Player, say: Callable[[str], None]) -> Difference | None:
    """To the end, calling the model wherever its request has changed. Gives the first difference."""
    first = None
    player.outcomes.allow_changes(
        lambda call: say(f"The request of {call.node} changed, so {call.label} is called.")
    )
    player.before_reusing = lambda node: say(f"The question of {node} changed. It gets the recorded answer.")
    with player.serving():
        for turn in _turns(player):
            first = _play(player, turn, first)
            _check_answered(player, turn[-1][0])
    return first


def updated(player: Player, say: Callable[[str], None]) -> tuple[Recording, Difference | None]:
    """With the first difference. The recording is the old one if there is none, or an expectation fails."""
    old, first = player.recording, play_with_changes(player, say)
    if (failed := player.broken_expectation()) or first is None:
        return old, failed
    history = player.run.history
    steps = player.tracer.branch(history.root_of(player.run.here))
    _keep_what_was_not_seen(steps, old, player.outcomes.served)
    keys = sorted({*old.keys, *history.journal.key_names()})
    new = replace(old, steps=steps, keys=keys, was_edited=False, surroundings=history.journal.surroundings())
    return replace(new, generated=generated_by(history, player.tracer, old.config)), first


Turn = list[tuple[TraceStep, TraceStep | None]]


def _turns(player: Player) -> list[Turn]:
    turns: list[Turn] = []
    for step, before in player.script():
        if step.by in ("input", "start"):
            turns.append([])
        turns[-1].append((step, before))
    return turns


def _play(player: Player, turn: Turn, first: Difference | None) -> Difference | None:
    # Once the route has changed, a question may come at any step.
    anywhere = TraceStep(0, graphs=[one for step, _ in turn for one in _without_edits(step.graphs)])
    anywhere.questions = [one for step, _ in turn for one in step.questions]
    is_on_route = True
    for position, (step, before) in enumerate(turn):
        if step.by == "edit" and not is_on_route:
            raise Unfinished(
                f"The route has changed before the edit at step {step.step}, so that edit has no place. "
                "Record the run again."
            )
        if position and step.by != "edit" and _has_ended(player):
            continue
        if is_on_route:
            found = player.take(step, before)
            first = first or found
            is_on_route = list(player.run.state.stop.next) == step.next or step.state is None
            _check(player, found)
        else:
            _step_anywhere(player, anywhere)
    last = turn[-1][0]
    was_paused = last.state is not None and bool(last.next)
    for _ in range(0 if was_paused or first is None else MOST_NEW_STEPS):
        if _has_ended(player):
            return first
        _step_anywhere(player, anywhere)
    if first and not (was_paused or _has_ended(player)):
        raise Unfinished(f"The run has not ended after {MOST_NEW_STEPS} more steps than were recorded.")
    return first


def _check_answered(player: Player, last: TraceStep) -> None:
    """The rest of the turn would be lost, unless it was recorded as waiting too."""
    stop = player.run.state.stop
    was_cut_short = last.state is None or bool(last.next)
    if stop.reason == "interrupt" and not was_cut_short:
        raise Unfinished(
            f"The recording has no answer to a question of {', '.join(stop.next)}. Record the run again."
        )


def _without_edits(graphs: list[Subgraph]) -> list[Subgraph]:
    return [Subgraph(graph.node, [step for step in graph.steps if step.by != "edit"]) for graph in graphs]


def _step_anywhere(player: Player, anywhere: TraceStep) -> None:
    player.outcomes.expect(None)
    player.step(anywhere)
    _check(player, player.what_was_refused(TraceStep(player.run.state.stop.step or 0)))


def _has_ended(player: Player) -> bool:
    return player.run.state.stop.reason in ("finished", "error", "interrupt")


def _check(player: Player, found: Difference | None) -> None:
    """A recording of a replay that was cut short would be of no use as a test."""
    if refused := player.outcomes.refused:
        raise Unfinished(
            f"The recording has no result for this call of {refused[0].label} in {refused[0].node}. "
            "Pass --tools live to make it for real."
        )
    if found and (player.outcomes.not_reached or not player.run.state.stop.checkpoint_id):
        raise Unfinished(f"{headline(found)}: {sides(found)[1]}")
    for call in calls_in(player.tracer.branch(player.run.here)[-1:]) if player.run.state.stop.error else ():
        was = _served_for(call, player.outcomes.served)
        if call.model and call.raised and not (was and was.raised):
            keys = ", ".join(player.missing_keys)
            fix = f" If it needs {keys}, set that in the environment or in .env." * bool(keys)
            raise Unfinished(f"The call of {call.model} failed: {call.raised['message']}{fix}")


def _served_for(call: TracedCall, served: list[tuple[TracedCall, TracedCall]]) -> TracedCall | None:
    """The recorded call whose outcome it got. Of equal requests, one that ended in the same way."""
    found = [old for asked, old in served if (asked.place, asked.input) == (call.place, call.input)]
    return min(found, key=lambda old: bool(old.raised) != bool(call.raised), default=None)


def _keep_what_was_not_seen(
    steps: list[TraceStep], old: Recording, served: list[tuple[TracedCall, TracedCall]]
) -> None:
    """A call that was served took no time, and made none of the calls that it once made inside."""
    beside = {id(call): step.calls for outer in old.steps for _, step in walk(outer) for call in step.calls}
    for _, step in (inner for outer in steps for inner in walk(outer)):
        for call in list(step.calls):
            if was := _served_for(call, served):
                call.ms, kept = was.ms, {id(was), *map(id, step.calls)}
                inside = (
                    one for one in beside[id(was)] if one.optional == "inside a call" and id(one) not in kept
                )
                step.calls += [one for one in inside if one.place.startswith(was.place)]
