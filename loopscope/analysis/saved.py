"""Checks a saved message history. `formats/` reads each provider's form."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from loopscope.analysis.chat import check_messages
from loopscope.analysis.finding import Finding
from loopscope.analysis.formats.conversation import Conversation
from loopscope.analysis.formats.files import conversations
from loopscope.analysis.formats.messages import id_of, is_langchains, parts_of
from loopscope.analysis.formats.pairs import Pairing
from loopscope.analysis.formats.parts import Part, Unread
from loopscope.analysis.formats.rules import mixed_forms, refusals
from loopscope.model.errors import LoopscopeError
from loopscope.values.plain import counted, shorten

FORMS = "OpenAI, Anthropic, Bedrock, Gemini or LangChain"
_MOST_NAMED = 5


@dataclass(frozen=True)
class Checked:
    label: str  # empty, unless the file holds several conversations
    messages: int
    findings: list[Finding]  # message_index counts the file's own items, from 0
    unread: list[str]  # each part that was not understood, with its place
    outside: int  # how many results answer calls that only the provider has
    references: int  # how many items only name one that the provider has, which may be a result

    def place(self, finding: Finding) -> str:
        return _place(self.label, finding.message_index or 0)


def check_history(text: str, what: str) -> list[Checked]:
    """A saved history is taken as complete: a provider refuses one that ends with an open call."""
    checked = []
    seen: set[tuple[Any, ...]] = set()
    for conversation in conversations(text, what):
        one = _check(conversation, what)
        if conversation.source:
            keys = {
                finding: (conversation.source, finding.code, finding.call_id, finding.message_id)
                for finding in one.findings
            }
            one = replace(one, findings=[finding for finding, key in keys.items() if key not in seen])
            seen.update(keys.values())
        checked.append(one)
    return checked


def all_clear(checked: list[Checked]) -> str | None:
    """What to say of a file that was understood whole, and has no fault."""
    if any(one.findings or one.unread for one in checked):
        return None
    text = f"No faults in {counted(sum(one.messages for one in checked), 'message')}."
    if outside := sum(one.outside for one in checked):
        text += f" The file lacks the stored call of {counted(outside, 'result')}, so that was not checked."
    if references := sum(one.references for one in checked):
        text += f" What is behind its {counted(references, 'reference')} to stored items was not checked."
    return text


def not_understood(checked: list[Checked], what: str) -> str | None:
    """What to say of a file with parts that could not be read."""
    unread = [part for one in checked for part in one.unread]
    if not unread:
        return None
    more = f"; and {len(unread) - _MOST_NAMED:,} more" if len(unread) > _MOST_NAMED else ""
    return (
        f"{what} was only partly checked, and a call or a result may be in what was not understood. "
        f"{'; '.join(unread[:_MOST_NAMED])}{more}. Save the messages in {FORMS} form."
    )


def _place(label: str, position: int) -> str:
    return f"{label}{label and ', '}message {position + 1}"


def _check(conversation: Conversation, what: str) -> Checked:
    label, pairing = conversation.label, Pairing(continues=conversation.continues)
    unread = [f"At {label or 'the top level'}, {shorten(problem, 80)}" for problem in conversation.unread]
    for position, item in enumerate(conversation.items):
        parts = _parts(item, f"Item {position + 1} of {what}{label and ', '}{label}")
        for part in parts:
            pairing.add(part, position)
        if first := next((part for part in parts if isinstance(part, Unread)), None):
            unread.append(f"At {_place(label, position)}, {shorten(first.what, 80)}")
    found = list(_faults(conversation, pairing))
    if not (conversation.is_langchains or any(map(is_langchains, conversation.items))):
        unread += [f"At {_place(label, position)}, {mixed}" for position, mixed in mixed_forms(pairing)]
        found += _refused(conversation, pairing, found)
    found.sort(key=lambda fault: fault.message_index or 0)
    return Checked(
        label, len(conversation.items), found, unread, len(pairing.outside), len(pairing.stored_results)
    )


def _parts(item: Any, which: str) -> list[Part]:
    try:
        return parts_of(item)
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        if not cause.startswith("it"):  # Python's own words
            cause = "a part of it is of the wrong type"
        raise LoopscopeError(f"{which} is not an {FORMS} message: {shorten(cause, 200)}.") from None


def _refused(conversation: Conversation, pairing: Pairing, known: list[Finding]) -> list[Finding]:
    reported = {(fault.code, fault.message_index, fault.call_id) for fault in known}
    return [
        replace(fault, message_id=id_of(conversation.items[fault.message_index or 0]))
        for fault in refusals(pairing)
        if (fault.code, fault.message_index, fault.call_id) not in reported
    ]


def _faults(conversation: Conversation, pairing: Pairing) -> Iterator[Finding]:
    outside, unmatched, references = set(pairing.outside), set(pairing.outside), pairing.stored_results[::-1]
    for fault in check_messages(pairing.messages, complete=conversation.complete):
        index, id = fault.message_index or 0, fault.call_id or ""
        position, call = pairing.calls.get((index, id), (pairing.positions[index], None))
        if fault.code == "orphan_tool_result" and id in unmatched:
            unmatched.remove(id)
            continue
        if fault.code == "orphan_tool_result" and id in outside:
            text = f"The call {id} has more than one result."
            fault = replace(fault, code="duplicate_tool_result", message=text)
        elif fault.code == "invalid_tool_call" and call:
            fault = replace(fault, message=f"The call {id} to {call.name} {call.problem}", own_fix=call.fix)
        elif fault.code == "unanswered_tool_call":
            while references and references[-1] < position:
                references.pop()
            if references:
                references.pop()
                continue
        yield replace(fault, message_index=position, message_id=id_of(conversation.items[position]))
