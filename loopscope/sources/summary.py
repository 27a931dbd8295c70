"""Works out what has come of a run, and keeps its summary row up to date."""

from dataclasses import replace
from typing import Any

from loopscope.analysis.finding import Finding, finding_data, without_outgrown_notes
from loopscope.analysis.findings import Findings
from loopscope.files.sources import short_path
from loopscope.history.history import History
from loopscope.model.channels import START
from loopscope.model.spans import ModelSpan, Ref, Span, Status, ToolSpan
from loopscope.model.steps import Step
from loopscope.model.summary import RunOutcome
from loopscope.model.usage import Usage
from loopscope.privacy.policy import hide
from loopscope.sources.origin import origin_of, why_incomplete
from loopscope.sources.quotes import Quotes
from loopscope.stores.own.runs import RECORDED, RunInfo, hide_in_name
from loopscope.stores.own.summaries import save_outcome
from loopscope.stores.own.thread import OwnThread
from loopscope.values.messages import describe_input
from loopscope.values.plain import counted, shorten, to_json
from loopscope.values.shown import shown_values
from loopscope.values.snapshots import Snapshot

_LONGEST_FAILURE = 200  # characters


class SummaryKeeper:
    """Owns what it has added up so far, so that each step and each call is looked at once."""

    def __init__(self, history: History, findings: Findings) -> None:
        self._history = history
        self._findings = findings
        self._usage = Usage()
        self._quotes = Quotes()
        self._refs: dict[str, Ref] = {}  # of the state's values, when their secrets were last looked for
        self._records = self._steps = 0
        self._first_input: str | None = None
        self._last_input = 0, ""  # with the id of its turn
        self._ends: dict[Step, list[Finding] | None] = {}  # the root's steps that have led nowhere
        self._found: list[dict[str, Any]] | None = None

    def save(
        self, info: RunInfo, status: Status | None = None, *, with_findings: bool = True
    ) -> RunOutcome | None:
        """Without a status, it is that of the last turn. None if nothing could ever list the run."""
        database = self._history.database
        if database.is_in_memory and not database.shared:
            return None
        outcome = self.outcome(info, with_findings=with_findings)
        if status == "running":  # the rest of it is yet to come
            outcome = replace(outcome, incomplete="")
        elif status == "cut_off":
            outcome = replace(outcome, faulty=True)
        save_outcome(database, info.thread_id, status or self.status(), len(self._history.order), outcome)
        hide_in_name(database, info, self._quotes.hidden)
        return outcome

    def status(self) -> Status:
        history, journal = self._history, self._history.journal
        head = self._head()
        if head and head.source == "update":
            return "waiting" if history.next(head) else "ok"
        last = journal.spans[journal.turns[-1]].status if journal.turns else "running"
        return "waiting" if last == "running" else last  # its stream is held

    def outcome(self, info: RunInfo | None, *, with_findings: bool) -> RunOutcome:
        journal, head = self._history.journal, self._head()
        new, self._records = journal.records[self._records :], len(journal.records)
        quotes, state = self._quotes, self._history.snapshot(head) if head else None
        for call in new:
            if isinstance(call, ModelSpan):
                self._usage.add(call)
            elif isinstance(call, ToolSpan) and call.input:
                quotes.learn_call(call.call_id, journal.data(call.input))
        if head and state:
            quotes.learn_state(state.messages, self._new_values(head, state))
        if with_findings:
            self._found = quotes.hidden([finding_data(one) for one in self.findings()])
        turns = [journal.spans[id] for id in journal.turns]
        program = info and origin_of(info)
        failed, latest = _failed(turns), next((turn for turn in reversed(turns) if not turn.note), None)
        last_failed = failed[max(failed)] if failed else None
        # The last reply is then no answer to the latest input.
        has_no_step_yet = latest and head and latest.is_timed and latest.checkpoint_id == head.id
        order = self._history.order
        knows_calls = self._usage.tokens or not order or journal.has_all_calls_from(order[0].id)
        return RunOutcome(
            faulty=bool(failed) or any(one["level"] == "fault" for one in self._found or ()),
            first_input=quotes.hidden(self._input() or (info.name if info else "")),
            last_input=quotes.hidden(self._input_of(latest)),
            answer=quotes.answer_in(state.messages) if state and not has_no_step_yet else None,
            turns=sum(not turn.note for turn in turns),
            step=head.number if head else None,
            tokens=self._usage.tokens,
            cost=self._usage.cost if knows_calls else None,
            seconds=journal.elapsed() if turns and all(turn.is_timed for turn in turns) else None,
            failed_turns=list(failed),
            failure=shorten(quotes.hidden((last_failed and last_failed.error) or ""), _LONGEST_FAILURE),
            was_cut_off=last_failed is not None and last_failed.status == "cut_off",
            findings=self._found,
            program_thread_id=program.thread_id if program else None,
            graph=label_of(info) if info else "",
            incomplete=why_incomplete(info),
        )

    def findings(self) -> list[Finding]:
        """Of every turn and branch. What a failed turn revealed stays, though the thread has gone on."""
        history = self._history
        new, self._steps = history.order[self._steps :], len(history.order)
        known = {**self._ends, **{step: None for step in new if not step.namespace}}
        self._ends = {
            step: found if found is not None else self._findings.at(step) if history.followers(step) else None
            for step, found in known.items()
            if not history.led_to(step)
        }
        every = (self._findings.at(step) if found is None else found for step, found in self._ends.items())
        return without_outgrown_notes(list(dict.fromkeys(one for found in every for one in found)))

    def _new_values(self, head: Step, state: Snapshot) -> dict[str, Any]:
        """Without the conversations, and without each list or dict that is as it was the last time."""
        stored, before = self._history.stored, self._refs
        self._refs = (stored.channel_refs(head) if isinstance(stored, OwnThread) else None) or {}
        same = {key for key, _ in self._refs.items() & before.items()}
        return {
            key: value
            for key, value in state.values.items()
            if key not in state.message_lists and not (key in same and isinstance(value, list | dict))
        }

    def _head(self) -> Step | None:
        return next((step for step in reversed(self._history.order) if not step.namespace), None)

    def _input(self) -> str:
        if self._first_input is None and self._history.order:
            self._first_input = _input_in(self._history.snapshot(self._history.order[0]))
        return self._first_input or ""

    def _input_of(self, turn: Span | None) -> str:
        """Of the latest turn. Its span has that even if it failed before its first step."""
        history = self._history
        if turn and turn.input:
            if self._last_input[0] != turn.id:
                given = shown_values(history.stored.parts)(turn.input)["input"]
                self._last_input = turn.id, describe_input(given)
            return self._last_input[1]
        inputs = (step for step in reversed(history.order) if step.source == "input" and not step.namespace)
        step = next(inputs, None) or self._head()
        return _input_in(history.snapshot(step), latest=True) if step else ""


def _failed(turns: list[Span]) -> dict[int, Span]:
    """By their numbers. A stream that goes on after a question or a pause belongs to the turn before it."""
    failed, number = {}, 0
    for turn in turns:
        number += not turn.note
        if turn.status in ("error", "cut_off"):
            failed[max(number, 1)] = turn
    return failed


def _input_in(state: Snapshot, *, latest: bool = False) -> str:
    if state.problem:
        return "(unreadable)"
    if START in state.values:
        return describe_input(state.values[START])
    # With durability="exit" each checkpoint is where a turn ended.
    asked = [one for messages in state.message_lists.values() for one in messages if one.type == "human"]
    said = asked[-1 if latest else 0] if asked else None
    return shorten(hide(said.text if said else f"(input not stored) {to_json(state.values)}"), 80)


def label_of(run: RunInfo) -> str:
    if attached := origin_of(run):
        return f"your program: {attached.label}"
    if recorded := run.origin.get(RECORDED):
        return f"recording {recorded['file']}"
    if (design := run.origin.get("design")) is not None:
        if design.get("kind") == "graph":
            return f"graph of {counted(len(design.get('nodes', ())), 'node')}"
        engine: str = design.get("engine", "prebuilt")
        return engine if engine == "create_agent" else f"{engine} {design.get('version', 'v2')}"
    return short_path(run.origin.get("target", "from Python")).replace("langgraph.json:", "")[-48:]
