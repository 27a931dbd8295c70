"""Whether today's LangGraph can go on from a thread that another release wrote. Reading is not affected."""

from loopscope.history.history import History
from loopscope.model.channels import ERROR, SENDS, ids_of_other_writers
from loopscope.model.steps import Step
from loopscope.model.storage import Address

_TODAYS_TASK_IDS = 3  # the first checkpoint format whose tasks have the ids that they would get today
_INSTEAD = "So it can only be read. To step it, start a new run with its input."


def why_not_resumable(history: History) -> str:
    """Empty if it can. Otherwise work would be lost or repeated, or an answer would reach no node."""
    if not history.has_checkpoints:
        return (
            "This run is a recording, which has no checkpoints to go on from. Choose Check against this run."
        )
    for tip in history.tips():
        if history.snapshot(tip).problem:
            continue
        saved = history.reader.get_tuple(Address(history.thread_id, "", tip.id).config)
        if saved is None:
            continue
        is_numbered = any(type(one) is int for one in saved.checkpoint["channel_versions"].values())
        if is_numbered and _has_json_writes(history, history.order[0]):  # Python's savers use text
            return f"LangGraph.js wrote this thread, and a Python graph cannot go on from it. {_INSTEAD}"
        if saved.checkpoint["v"] < _TODAYS_TASK_IDS and _is_in_mid_step(history, tip):
            return (
                "LangGraph 0.2 or an early 0.3 left this thread in the middle of a step. A later release "
                f"would not recognise its questions, finished tasks or subgraphs. {_INSTEAD}"
            )
    sent = (history.step(id) for id in history.stored.steps_that_wrote("", SENDS) if id in history)
    if (first := min(sent, key=lambda step: step.id, default=None)) and _has_json_writes(history, first):
        return f"An early LangGraph 0.2 stored this thread's Sends in a form that later ones drop. {_INSTEAD}"
    return ""


def _has_json_writes(history: History, step: Step) -> bool:
    return any(row.kind == "json" for row in history.stored.writes(step))


def _is_in_mid_step(history: History, step: Step) -> bool:
    """A task that only failed is run again in any release."""
    tasks = (row for row in history.stored.writes(step) if row.task_id not in ids_of_other_writers(step.id))
    return bool(history.children(step)) or any(row.channel != ERROR for row in tasks)
