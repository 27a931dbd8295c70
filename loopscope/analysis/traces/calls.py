"""Turns a journal's records of calls into those of a trace."""

import re
from collections.abc import Sequence
from typing import Any

from loopscope.analysis.traces.attempts import Attempts
from loopscope.analysis.traces.forms import Forms
from loopscope.analysis.traces.trace import TracedCall
from loopscope.history.journal import Journal
from loopscope.model import spans
from loopscope.model.outcomes import NOT_MADE
from loopscope.values.secret_settings import is_secret

# The options that shape a reply. The others say where to send a request, and how patiently.
_OPTIONS = frozenset(
    """temperature top_p top_k seed n stop stop_sequences max_tokens max_completion_tokens max_output_tokens
    frequency_penalty presence_penalty logit_bias logprobs tool_choice function_call parallel_tool_calls
    response_format output_format output_config text format response_schema response_mime_type
    reasoning reasoning_effort thinking thinking_budget verbosity system instructions""".split()  # noqa: SIM905
)
# More that do. They are kept apart, because a recording that lacks them all does not say that none was set.
_PROVIDER_OPTIONS = frozenset(
    """extra_body model_kwargs options top_logprobs best_of suffix echo prediction modalities audio include
    truncation web_search_options context_management betas min_p typical_p tfs_z repetition_penalty
    repeat_penalty repeat_last_n length_penalty mirostat mirostat_eta mirostat_tau num_predict num_ctx think
    raw max_new_tokens min_tokens max_tokens_to_sample do_sample random_seed safe_prompt safe_mode
    reasoning_format include_reasoning search_parameters preamble p k generation_config candidate_count
    safety_settings system_instruction thinking_config thinking_level include_thoughts tool_config
    response_modalities response_json_schema media_resolution image_config speech_config cached_content
    additional_model_request_fields guardrail_config guardrails""".split()  # noqa: SIM905
)
# Some of those hold whatever their caller puts there.
_ABOUT_SENDING = re.compile(
    r"timeout|(headers?|query|retries|ur[il]s?|endpoint|host|proxy|api_?base|metadata|^user)$", re.IGNORECASE
)
_ADDRESS = re.compile(r"\w+://\S+")


class CallReader:
    """Owns the form of each of a journal's values."""

    def __init__(self, journal: Journal, forms: Forms) -> None:
        self._journal = journal
        self._forms = forms
        self._attempts = Attempts(journal)
        self._items: dict[str, Any] = {}
        self._messages: dict[str, Any] = {}

    def from_step(self, checkpoint_id: str) -> list[TracedCall]:
        """By their places, so that the order is the same whichever thread came first."""
        journal, attempts = self._journal, self._attempts
        made: list[spans.Call] = [
            *journal.of(checkpoint_id, spans.ModelSpan),
            *journal.of(checkpoint_id, spans.ToolSpan),
        ]
        made = sorted(filter(attempts.counts, made), key=lambda call: (call.place[:1], call.started))
        calls = list(map(self.read, made))
        for call, record in zip(calls, made):
            if _is_inside_another(record, made):
                call.optional = "inside a call"
            elif attempts.came_before_an_answer(record):
                call.optional = "before an answer"
        return calls

    def read(self, record: spans.Call) -> TracedCall:
        call = TracedCall(record.node, place="/".join(record.place), ms=round(record.seconds * 1000, 1))
        call.raised, call.was_refused = self._item(record.raised), record.error == NOT_MADE
        if isinstance(record, spans.ModelSpan):
            call.model, call.tools = record.name, self._item(record.tools)
            call.input = list(map(self._message, self._journal.refs_of_input(record)))
            call.result = None if record.output is None else self._message(record.output)
            if request := self._item(record.request):
                given = {**request["settings"], **request["options"]}
                call.options = {name: given[name] for name in sorted(_OPTIONS.intersection(given))}
                call.provider_options = provider_options(given)
            if record.error and not (call.raised or call.was_refused):  # an older run kept only this
                kind, _, message = record.error.partition(": ")
                call.raised = {"class": f":{kind}", "message": message}
        else:
            call.tool, call.id, call.input = record.name, record.call_id, self._item(record.input)
            call.result = None if record.output is None else self._result(record.output)
            call.asked = [] if record.asked is None else [self._item(record.asked)]
            call.runs_a_graph = record.ran_a_graph
        return call

    def _item(self, ref: str | None) -> Any:
        if ref is not None and ref not in self._items:
            self._items[ref] = self._forms.write(self._journal.item(ref, with_classes=True))
        return None if ref is None else self._items[ref]

    def _message(self, ref: str) -> Any:
        if ref not in self._messages:
            self._messages[ref] = self._forms.message(self._journal.item(ref, with_classes=True))
        return self._messages[ref]

    def _result(self, ref: str) -> Any:
        return self._item(ref) if list(self._journal.data(ref)) == ["returned"] else self._message(ref)


def provider_options(given: dict[str, Any]) -> dict[str, Any]:
    """Of a model's settings and a call's options."""
    kept = _shaping({name: given[name] for name in sorted(_PROVIDER_OPTIONS.intersection(given))})
    return {name: value for name, value in kept.items() if value not in ({}, [])}


def _shaping(data: Any) -> Any:
    """Without keys, addresses, headers and timeouts. A schema only describes fields of such names."""
    if isinstance(data, list):
        return [_shaping(item) for item in data if not _is_for_sending("", item)]
    if not isinstance(data, dict) or (data.get("type") == "object" and "properties" in data):
        return data
    return {name: _shaping(item) for name, item in data.items() if not _is_for_sending(name, item)}


def _is_for_sending(name: str, value: Any) -> bool:
    is_an_address = isinstance(value, str) and _ADDRESS.fullmatch(value)
    return bool(is_an_address or _ABOUT_SENDING.search(name)) or is_secret(name, value)


def _is_inside_another(call: spans.Call, beside: Sequence[spans.Call]) -> bool:
    """A tool may call a model, and one model may wrap another. Served, the outer makes no call."""
    return any(
        outer.started <= call.started <= call.started + call.seconds <= outer.started + outer.seconds
        and outer is not call
        and outer.place == call.place[: len(outer.place) or -1]
        and not (isinstance(outer, spans.ToolSpan) and outer.ran_a_graph)
        for outer in beside
    )
