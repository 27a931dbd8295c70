"""What a provider asks of calls and results beyond their pairing. LangChain's own messages need not obey."""

from collections.abc import Iterator

from loopscope.analysis.finding import Finding
from loopscope.analysis.formats import anthropic, bedrock, gemini
from loopscope.analysis.formats.pairs import Pairing

_TAKE_RESULTS_TOGETHER = {gemini.RESULT: "Gemini", bedrock.RESULT: "Bedrock"}


def mixed_forms(pairing: Pairing) -> Iterator[tuple[int, str]]:
    """The position of each such result. No provider lists such a pair, but a converter may mend it."""
    for answer in pairing.answers:
        given, taken = answer.result.form, answer.call.answered_by
        if given and taken and given != taken:
            yield answer.position, f"a {given} where its call takes a {taken}"


def refusals(pairing: Pairing) -> Iterator[Finding]:
    """In these findings, `message_index` counts the file's items."""
    yield from _split_results(pairing)
    yield from _reused_ids(pairing)
    for position, id in pairing.served_without_a_call:
        text = f"The result for {id} follows no server_tool_use with that id."
        yield Finding("orphan_tool_result", text, where="state", message_index=position, call_id=id)


def _split_results(pairing: Pairing) -> Iterator[Finding]:
    first: dict[int, int] = {}  # the position of the first result, by that of the calls
    for answer in pairing.answers:
        provider = _TAKE_RESULTS_TOGETHER.get(answer.result.form)
        if provider and first.setdefault(answer.called_at, answer.position) != answer.position:
            yield Finding(
                "misplaced_tool_result",
                f"The result for {answer.id} is in another message than the first result for its reply.",
                where="state",
                message_index=answer.position,
                call_id=answer.id,
                own_fix=f"Put all results for one reply into one message: {provider} refuses them apart.",
            )


def _reused_ids(pairing: Pairing) -> Iterator[Finding]:
    used = set()
    for (_, id), (position, call) in pairing.calls.items():
        if id in used and call.answered_by == anthropic.RESULT:
            text = f"An earlier reply has the call id {id} too, and Anthropic takes each id only once."
            yield Finding("duplicate_tool_call_id", text, where="state", message_index=position, call_id=id)
        used.add(id)
