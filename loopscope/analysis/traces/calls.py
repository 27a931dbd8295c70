"""Turns a journal's records of calls into those of a trace."""

import re
from collections.abc import Sequence
from typing import Any, cast

from loopscope.analysis.traces.attempts import Attempts
from loopscope.analysis.traces.forms import Forms
from loopscope.analysis.traces.trace import TracedCall, TracedReadings
from loopscope.history.journal import Journal
from loopscope.model import spans
from loopscope.model.outcomes import NOT_MADE
from loopscope.model.readings import Readings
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
        return list(self.by_span(checkpoint_id).values())

    def by_span(self, checkpoint_id: str) -> dict[int, TracedCall]:
        """By their places, so that the order is the same whichever thread came first."""
        journal, attempts = self._journal, self._attempts
        kinds: Any = spans.Servable
        made = sorted(filter(attempts.counts, journal.of(checkpoint_id, kinds)), key=_order)
        own = [one for one in made if isinstance(one, spans.Call)]
        # The caller of a request may work on while its reply streams in.
        around = [one for one in made if one.kind != "http"]
        calls = {}
        for record in made:
            if isinstance(record, spans.OutsideSpan) and (record.is_inner or _is_inside_a_tool(record, own)):
                continue
            call = calls[record.id] = self.read(record)
            if isinstance(record, spans.Call) and _is_inside_another(record, around):
                call.optional = "inside a call"
            elif attempts.came_before_an_answer(record):
                call.optional = "before an answer"
        return calls

    def readings(self, checkpoint_id: str) -> list[TracedReadings]:
        counted = filter(self._attempts.counts, self._journal.of(checkpoint_id, Readings))
        return [
            TracedReadings(one.taken, "/".join(one.place), self._attempts.came_before_an_answer(one))
            for one in sorted(counted, key=lambda one: one.place)
            if one.taken
        ]

    def unrecorded(self, checkpoint_id: str) -> dict[str, list[str]]:
        by_node: dict[str, list[str]] = {}
        for one in self._journal.of(checkpoint_id, Readings):
            for what in one.unrecorded:
                known = by_node.setdefault(one.node or "(a reducer)", [])
                known += [what] * (what not in known)
        return by_node

    def read(self, record: spans.Servable) -> TracedCall:
        call = TracedCall(record.node, place="/".join(record.place), ms=round(record.seconds * 1000, 1))
        call.raised, call.was_refused = self._item(record.raised), record.error == NOT_MADE
        if isinstance(record, spans.ModelSpan):
            call.model, call.tools = record.name, self._item(record.tools)
            call.input = list(map(self._message, self._journal.refs_of_input(record)))
            call.result = None if record.output is None else self._message(record.output)
            call.chunks = self._item(record.chunks)
            if request := self._item(record.request):
                given = {**request["settings"], **request["options"]}
                call.options = {name: given[name] for name in sorted(_OPTIONS.intersection(given))}
                call.provider_options = provider_options(given)
            if record.error and not (call.raised or call.was_refused):  # an older run kept only this
                kind, _, message = record.error.partition(": ")
                call.raised = {"class": f":{kind}", "message": message}
        elif isinstance(record, spans.OutsideSpan):
            call.outside, call.name = cast(spans.OutsideKind, record.kind), record.name
            call.input, call.result = self._item(record.input), self._item(record.output)
        else:
            call.tool, call.id, call.input = record.name, record.call_id, self._item(record.input)
            call.result = None if record.output is None else self._result(record.output)
            call.asked = [] if record.asked is None else [self._item(record.asked)]
            call.runs_a_graph = record.ran_a_graph
            call.effects = None if record.ran_a_graph else self._item(record.effects)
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


def _order(call: spans.Servable) -> tuple[list[str], float]:
    return call.place[:1], call.started


def _is_inside_a_tool(call: spans.OutsideSpan, beside: Sequence[spans.Call]) -> bool:
    """A replay serves that tool as a whole, or else lets it do all that it does."""
    tools = (one for one in beside if isinstance(one, spans.ToolSpan) and not one.ran_a_graph)
    return any(tool.place == call.place[: len(tool.place)] for tool in tools)


def _is_inside_another(call: spans.Call, beside: Sequence[spans.Servable]) -> bool:
    """A tool may call a model, and one model may wrap another. Served, the outer makes no call."""
    return any(
        outer.started <= call.started <= call.started + call.seconds <= outer.started + outer.seconds
        and outer is not call
        and outer.place == call.place[: len(outer.place) or -1]
        and not (isinstance(outer, spans.ToolSpan) and outer.ran_a_graph)
        for outer in beside
    )
