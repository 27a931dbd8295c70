"""Try it: samples a recorded model call with edits, and keeps each reply in case the run is to use it.

The page asks for one sample at a time. So a page that stops asking, or is closed, spends nothing more.
"""

import uuid
from dataclasses import dataclass, replace
from typing import Any

from loopscope.debugger.commands import UseReply
from loopscope.drivers.driver import LoadedGraph
from loopscope.model.commands import FindModel, RecordedCall, Sampled
from loopscope.model.errors import LoopscopeError
from loopscope.model.spans import ModelSpan
from loopscope.privacy.policy import hide
from loopscope.queries.recorded_call import recorded_call
from loopscope.sessions import protocol
from loopscope.sessions.content import markup_of, message_view
from loopscope.sessions.session import Session
from loopscope.sessions.variants import edited_request, parts_of
from loopscope.values.exact import from_text, to_text
from loopscope.values.messages import as_message
from loopscope.values.plain import plain


@dataclass(frozen=True)
class _Subject:
    """A call that is tried, with the graph that has its model."""

    graph: LoadedGraph
    call: ModelSpan
    recorded: RecordedCall
    parts: list[protocol.Part]
    notes: list[str]


def open_trial(session: Session, command: protocol.OpenTrial) -> protocol.Trial:
    subject = _subject(session, command.at, command.call)
    return protocol.Trial(subject.parts, subject.notes)


def take_sample(session: Session, command: protocol.Sample) -> protocol.SampleView:
    subject = _subject(session, command.at, command.call)
    parts, driver = {part.key: part for part in subject.parts}, subject.graph.driver
    if not command.edits.keys() <= parts.keys():
        raise LoopscopeError("The model no longer has a setting that was edited. Reload the page.")
    edits = {key: text for key, text in command.edits.items() if text != parts[key].text}
    if "model" in edits and session.design and not driver.is_a_worker:
        raise LoopscopeError(
            "This design has only the scripted model. Choose a real one in the builder first."
        )
    messages = session.history.journal.input_of(subject.call)
    sampled: Sampled = driver.ask(edited_request(subject.recorded, messages, edits))
    if sampled.reply is None:
        return protocol.SampleView(sampled.seconds, error=sampled.error)
    changes = [{"part": parts[key].label, "recorded": parts[key].text, "tried": edits[key]} for key in edits]
    id, fields, call = uuid.uuid4().hex, from_text(sampled.reply), subject.call
    tried = hide({"model": call.name, "place": call.place, "reply": fields["id"], "changes": changes})
    session.replies[id] = UseReply(command.at, command.call, sampled.reply, to_text(tried))
    return _view(id, sampled, fields)


def _view(id: str, sampled: Sampled, fields: dict[str, Any]) -> protocol.SampleView:
    """It is not put in the pool, which a shared run has all of."""
    reply, usage = as_message({**fields, "type": "ai"}), fields.get("usage_metadata") or {}
    message = hide({**message_view(reply, plain(reply)), "raw": None})
    tokens = usage.get("input_tokens"), usage.get("output_tokens")
    return protocol.SampleView(sampled.seconds, id, message, markup_of(message), *tokens, note=sampled.note)


def reply_to_use(session: Session, command: protocol.UseSample) -> UseReply:
    if (reply := session.replies.get(command.sample)) is None:
        raise LoopscopeError("That reply was lost when the run was closed. Sample again.")
    return replace(reply, confirmed=command.confirmed)


def _subject(session: Session, at: str, position: int) -> _Subject:
    history = session.history
    if session.target is None:
        raise LoopscopeError(f"Trying a call needs the graph's model. {session.why_unchangeable}")
    calls = history.journal.of(history.step(at).id, ModelSpan)
    if position >= len(calls):
        raise LoopscopeError("This step made no such model call. Reload the page.")
    call = calls[position]
    if call.request is None:
        raise LoopscopeError(
            "An earlier Loopscope recorded this call, without the model's settings. "
            "Show the step before it, choose Rerun from here, and try the new call."
        )
    graph, journal = session.living_graph(), history.journal
    recorded = recorded_call(history, call, graph)
    found = graph.driver.ask(FindModel(recorded))
    parts = parts_of(journal.input_of(call), recorded.tools, found.settings)
    return _Subject(graph, call, recorded, parts, found.notes)
