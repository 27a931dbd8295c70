"""Text that changes ahead of a long fixed prompt. A provider's cache serves only what comes before it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from weakref import WeakKeyDictionary

from loopscope.analysis.finding import Finding, Kind, Level
from loopscope.analysis.offers import declarations
from loopscope.analysis.previous_calls import previous_call
from loopscope.analysis.request_authors import Authors, names_of
from loopscope.analysis.request_changes import MessageChange, as_sent, sent_text
from loopscope.analysis.request_parts import request_parts, schemas_text
from loopscope.analysis.text_changes import excerpts, text_change
from loopscope.analysis.work import Work
from loopscope.history.history import History
from loopscope.history.journal import Journal
from loopscope.model.spans import ModelSpan
from loopscope.values.messages import role_of

CODE = "cache_prefix_broken"
KINDS = {
    CODE: Kind(
        "Put what is fixed first. Move the text that changes behind it, best into the last message, "
        "or make it change less often, as a date does."
    )
}
_LONG = 4000  # characters: about the 1,024 tokens below which most providers cache nothing


@dataclass(frozen=True)
class _Break:
    """The first place at which a request's prompt is not that of the previous one."""

    position: int | None  # of the message. None for the tool schemas
    is_the_systems: bool  # and not in a user's message, which is expected to differ
    shared: int  # characters of the prompt before it, without the schemas unless it is in those
    prompt: int  # characters of the prompt after it that are as they were
    history: int  # and of the messages after the prompt. These are counted only until they are long


@dataclass(frozen=True)
class _Verdict:
    is_broken: bool = False
    level: Level | None = None


_verdicts: WeakKeyDictionary[History, dict[int, _Verdict]] = WeakKeyDictionary()  # by the call's span


def broken_prefixes(work: Work) -> Iterator[Finding]:
    history, verdicts = work.history, _verdicts.setdefault(work.history, {})
    for call in work.calls:
        previous = previous_call(history, call)
        if previous is None or previous.name != call.name:  # each model has a cache of its own
            continue
        if (found := _break_in(history.journal, previous, call)) is None:
            continue
        earlier = verdicts.get(previous.id, _Verdict())
        level = _level_of(history.journal, call, found, is_again=earlier.is_broken)
        verdicts[call.id] = _Verdict(True, level)
        if level and level != earlier.level:
            yield _finding(work, previous, call, found, level)


def _break_in(journal: Journal, previous: ModelSpan, call: ModelSpan) -> _Break | None:
    old, new = journal.refs_of_input(previous), journal.refs_of_input(call)
    pairs = ((journal.message(a), journal.message(b)) for a, b in zip(old, new))
    position, shared, is_the_systems = None, 0, True
    if previous.tools != call.tools:
        if declarations(journal, previous).keys() != declarations(journal, call).keys():
            return None  # to offer other tools is a choice
        texts = schemas_text(journal, previous), schemas_text(journal, call)
    else:
        for position, (was, now) in enumerate(pairs):  # noqa: B007
            if role_of(now) not in ("system", "human") or role_of(was) != role_of(now):
                return None
            if was is not now and sent_text(was) != sent_text(now):
                break
            shared += len(sent_text(now))
        else:
            return None
        texts, is_the_systems = (sent_text(was), sent_text(now)), role_of(now) == "system"
    change = text_change(*texts)
    ends_alike = texts[0][change.old_end + change.fixed :] == texts[1][change.new_end + change.fixed :]
    prompt, history = change.fixed, 0
    for _, now in takewhile(lambda pair: ends_alike and as_sent(pair[0]) == as_sent(pair[1]), pairs):
        if role_of(now) == "system" and not history:
            prompt += len(sent_text(now))
        elif (history := history + len(sent_text(now))) >= _LONG:
            break
    return _Break(position, is_the_systems, shared + change.start, prompt, history)


def _level_of(journal: Journal, call: ModelSpan, found: _Break, *, is_again: bool) -> Level | None:
    """A fault takes a prompt in the wrong order, a change that recurs, and the provider's word for a miss."""
    loses_history = is_again and found.shared < _LONG <= found.prompt + found.history
    if not (found.prompt >= _LONG or (loses_history and found.is_the_systems)):
        return None
    cached, sent = call.count("cache_read"), call.count("input")
    if cached is None or not sent:
        return "note"
    sizes = {part.label: part.size for part in request_parts(journal, call)}
    schemas = 0 if found.position is None else sizes.get("tool schemas", 0)
    # It may have been served from an older request, as when two prompts take turns.
    if cached / sent * sum(sizes.values()) > schemas + found.shared + max(found.prompt, _LONG) / 2:
        return None
    return "fault" if is_again and found.is_the_systems and found.prompt > found.shared else "note"


def _finding(work: Work, previous: ModelSpan, call: ModelSpan, found: _Break, level: Level) -> Finding:
    journal, authors = work.history.journal, Authors(work.history, previous, call)
    if (position := found.position) is None:
        what, by = "the tool schemas", [authors.of_parts("tools")]
        texts = schemas_text(journal, previous), schemas_text(journal, call)
    else:
        what = "the system prompt" if found.is_the_systems else f"message {position + 1}"
        was, now = (journal.message(journal.refs_of_input(one)[position]) for one in (previous, call))
        texts = sent_text(was), sent_text(now)
        by = authors.of_a_message(MessageChange("rewritten", position, position))[:1]
    before, after = excerpts(*texts)
    fixed = f"{found.prompt:,} characters that stay the same"
    text = (
        f"In {what}, {names_of(by)} put “{after}” where the previous request had “{before}”. It comes before "
        f"{fixed if found.prompt >= _LONG else 'the whole conversation'}, so no prompt cache can serve that."
    )
    if (cached := call.count("cache_read")) is not None and (sent := call.count("input")):
        text += f" The provider read {cached:,} of {sent:,} tokens from its cache."
    return Finding(
        CODE,
        text,
        node=call.node,
        where="model_input",
        message_index=position,
        own_level=level,
        subject=repr((work.step.path, work.step.agent_name, call.node, position, by[0].name)),
        fails_a_replay=False,
    )


WORK_CHECKS = (broken_prefixes,)
