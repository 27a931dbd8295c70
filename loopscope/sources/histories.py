"""The summary and the call tree of a run that has neither stored, worked out from its history."""

from dataclasses import replace
from weakref import WeakKeyDictionary

from loopscope.analysis.finding import finding_data
from loopscope.analysis.findings import Findings
from loopscope.analysis.prices import cost_of
from loopscope.history.history import History
from loopscope.model.call_tree import CallTree
from loopscope.model.spans import ModelSpan, Span
from loopscope.model.summary import RunSummary
from loopscope.sources.inferred import infer_spans
from loopscope.sources.origin import origin_of, why_cut_off
from loopscope.sources.summary import SummaryKeeper
from loopscope.stores.checkpoints.catalog import time_of
from loopscope.stores.database import Database
from loopscope.stores.lookup import run_in
from loopscope.stores.own.runs import RunInfo
from loopscope.stores.own.thread import OwnThread
from loopscope.values.shown import shown_values

_COMPLETED: WeakKeyDictionary[History, tuple[int, ...]] = WeakKeyDictionary()


def read_history(database: Database, thread_id: str) -> History:
    """Without its graph. A program's run has stored that graph's shape."""
    history, info = History(database, thread_id), run_in(database, thread_id)
    if origin := info and origin_of(info):
        history.use_shape(origin.shape)
    history.refresh()
    return history


def summary_of(history: History, info: RunInfo | None, findings: Findings | None) -> RunSummary:
    """Without findings, a run that has not failed may or may not be faulty."""
    complete(history, info, turns_only=True)
    keeper, times = (
        SummaryKeeper(history, findings or Findings(history)),
        [time_of(one.id) for one in history.order],
    )
    outcome = keeper.outcome(info, with_findings=findings is not None)
    known = [time.timestamp() for time in times if time]
    outcome = replace(outcome, faulty=outcome.faulty or (False if findings else None))
    return RunSummary(
        history.thread_id,
        info.name if info else outcome.first_input,
        keeper.status(),
        len(history.order),
        min(known, default=None),
        max(known, default=None),
        outcome=outcome if info else replace(outcome, program_thread_id=history.thread_id),
    )


def call_tree_of(history: History, info: RunInfo | None, findings: Findings) -> CallTree:
    complete(history, info)
    found = list(map(finding_data, SummaryKeeper(history, findings).findings()))
    steps = {step.id: step.number for step in history.order}
    return CallTree(history.journal.spans, steps, found, shown_values(history.stored.parts))


def keep_complete(history: History, info: RunInfo | None) -> None:
    """For a history that stays open. One of our runs stores its call tree, and any other's is worked out."""
    size = len(history.order), len(history.revised), len(history.journal.spans)  # a turn may end with no step
    if not isinstance(history.stored, OwnThread) and _COMPLETED.get(history) != size:
        complete(history, info)
        _COMPLETED[history] = *size[:2], len(history.journal.spans)


def complete(history: History, info: RunInfo | None, *, turns_only: bool = False) -> list[Span]:
    """Give a journal that has no turns its costs and its call tree. Gives the spans that were added."""
    for record in history.journal.records:
        if isinstance(record, ModelSpan) and record.cost is None:
            record.cost = cost_of(record, info.created if info else None)
    return infer_spans(history, cut_off=why_cut_off(history.database, info), turns_only=turns_only)
