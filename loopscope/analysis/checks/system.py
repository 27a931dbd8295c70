"""A system message that is not at the start. Some providers take it, some move it, and some refuse it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from langchain_core.messages import BaseMessage

from loopscope.analysis.finding import Finding, Kind
from loopscope.analysis.work import Work
from loopscope.history.history import History
from loopscope.model.channels import START
from loopscope.model.spans import ModelSpan
from loopscope.model.steps import Step
from loopscope.values.plain import shorten

CODE = "misplaced_system_message"
KINDS = {
    CODE: Kind("Put its text into the first system message, or send it as a user message.", "note"),
}
_SYSTEM = ("system", "SystemMessageChunk")
_NAMES_IT = re.compile(r"system\W+(message|prompt|role|instruction)|role\W.{0,40}system", re.IGNORECASE)
_OTHER_CAUSES = re.compile(
    r"Timeout|Connect|RateLimit|Authentication|Permission|NotFound|Overloaded|Overflow|InternalServer|Cancelled"
)


def late_in(messages: Sequence[BaseMessage]) -> list[int]:
    """The positions of the system messages that come after a message of another kind."""
    found = [index for index, message in enumerate(messages) if message.type in _SYSTEM]
    return [index for count, index in enumerate(found) if index > count]


def sent_late(work: Work, call: ModelSpan, sent: Sequence[BaseMessage]) -> Iterator[Finding]:
    """The gatherer calls this, since it has each call's input at hand. `traced` then says who added it."""
    if late := late_in(sent):
        error = call.error or ""
        is_refused = error and (_NAMES_IT.search(error) or not _OTHER_CAUSES.search(error.partition(":")[0]))
        index = late[0 if is_refused else -1]  # the newest, since earlier calls have shown the others
        id, text = sent[index].id, f"is not at the start of what {call.node} sent to the model."
        subject = id or f"{work.step.path} {call.node}"
        found = Finding(CODE, text, node=call.node, message_id=id, message_index=index, subject=subject)
        yield _refused(found, error) if is_refused else found


def stored_late(work: Work) -> Iterator[Finding]:
    """Where model calls were not recorded, the state is all that there is to go by."""
    history, failure = work.history, work.failure
    if work.attempts or history.journal.has_all_calls_from(work.step.id):
        return
    error = failure.summary if failure and _NAMES_IT.search(failure.message) else ""
    messages = history.snapshot(work.after or work.step).messages if error or work.after else []
    if late := late_in(messages):
        index = late[0 if error else -1]
        id = messages[index].id
        subject = id or f"stored {index}"
        found = Finding(CODE, "is not at the start.", message_id=id, message_index=index, subject=subject)
        yield _refused(found, error) if error else found


def _refused(found: Finding, error: str) -> Finding:
    return replace(
        found, message=f"{found.message} The call failed: {shorten(error, 200)}", own_level="fault"
    )


def traced(work: Work, found: Finding) -> Finding:
    """Completes a finding of `sent_late` or `stored_late`. It looks back, so it is done once for each."""
    history = work.history
    step = work.step if found.node or work.after is None else work.after
    ids = [message.id for message in history.snapshot(step).messages]
    if found.message_id is None or found.message_id not in ids:
        text = f"Message {(found.message_index or 0) + 1}, a system message, {found.message}"
        return replace(found, message=text, where="model_input" if found.node else "run")
    index, origin = ids.index(found.message_id), _first_with(history, step, found.message_id)
    ran = ", ".join(dict.fromkeys(history.ran(origin)))
    author = "the input" if ran == START else ran or "an edit"
    text = f"Message {index + 1}, a system message that {author} added, {found.message}"
    fix = None
    if ran == START:
        fix = "Give the system prompt to the model call, and not with the input of each turn."
    return replace(found, message=text, message_index=index, node=None, checkpoint_id=origin.id, own_fix=fix)


def _first_with(history: History, step: Step, message_id: str) -> Step:
    """A subgraph may have been handed it."""
    while True:
        parent = history.parent(step)
        before = history.owner(step) if step.owner and history.ran(step) == (START,) else parent
        if before is None or all(one.id != message_id for one in reversed(history.snapshot(before).messages)):
            return step
        step = before
