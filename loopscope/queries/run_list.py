"""One page of the list of runs, over any number of places."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal

from loopscope.model.call_tree import CallTree
from loopscope.model.spans import Span, Status, was_stopped
from loopscope.model.summary import RunFilter, RunSummary
from loopscope.queries.excerpt import Excerpt, excerpt_of
from loopscope.queries.placed import PlacedSource, PlaceFailed
from loopscope.queries.runs import Runs, merged
from loopscope.sources.source import RunSource
from loopscope.values.plain import counted, shorten

Found = Literal["input", "answer", "failure", "other"]
PAGE = 50
_LONGEST_FINDING = 200
_SAME_ERROR = 80  # characters. A span and its turn shorten an error differently
_WORDS = {
    "ok": "finished",
    "error": "failed",
    "cut_off": "cut off",
    "waiting": "waiting",
    "running": "running",
    None: "unknown",
}


@dataclass(frozen=True)
class Fault:
    title: str
    detail: str


@dataclass(frozen=True)
class RunRow:
    """None stands for what its source cannot know."""

    place: str
    id: str
    thread: str  # the id that its program gave it, or else the start of its own
    name: str
    is_named: bool  # the name says more than its first input does
    graph: str
    input: str  # the latest
    answer: str | None
    turns: int | None
    status: Status | None
    state: str  # the status in words
    failure: Fault | None  # of its last turn that failed or was cut off
    findings: Fault | None  # those that are faults
    tokens: int | None
    cost: float | None
    seconds: float | None
    size: int | None
    active: float | None
    excerpt: Excerpt | None  # of what a search found
    found_in: Found | None  # which text of the row that is from
    note: str  # such as why steps may be missing


@dataclass(frozen=True)
class RunPage:
    rows: list[RunRow]
    number: int  # the first is 0
    skipped: int  # how many rows the pages before it have
    has_more: bool
    total: int | None  # None if only reading every run would tell
    graphs: list[str]  # of all runs at these places
    limits: list[str]
    unread: list[str] = field(default_factory=list)  # why each place that is left out could not be read


def page_of(places: Mapping[str, Runs], wanted: RunFilter, number: int = 0) -> RunPage:
    """A place that cannot be read is left out, so that it does not hide the others."""
    try:
        return _page_of_all(places, wanted, number)
    except PlaceFailed as failure:
        others = {place: runs for place, runs in places.items() if place != failure.place}
        page = page_of(others, wanted, number)
        return replace(page, unread=[str(failure), *page.unread])


def _page_of_all(places: Mapping[str, Runs], wanted: RunFilter, number: int = 0) -> RunPage:
    """A page beyond the end, as after a deletion, gives way to the first."""
    place_of: dict[RunSource, str] = {
        PlacedSource(source, place): place for place, runs in places.items() for source in runs.sources
    }
    found = list(islice(merged(list(place_of), wanted, number * PAGE), PAGE + 1))
    if number and not found:
        return _page_of_all(places, wanted)
    has_more, total = len(found) > PAGE, None
    if not has_more:
        total = number * PAGE + len(found)
    elif None not in (counts := [source.count(wanted) for source in place_of]):
        total = sum(filter(None, counts))
    return RunPage(
        [_row(place_of[one.source], one.summary, wanted.search) for one in found[:PAGE]],
        number,
        number * PAGE,
        has_more,
        total,
        sorted({graph for source in place_of for graph in source.graphs()}),
        list(dict.fromkeys(source.limits for source in place_of if source.limits)),
    )


def _row(place: str, run: RunSummary, search: str) -> RunRow:
    outcome, found_in = run.outcome, _found_in(run)
    return RunRow(
        place=place,
        id=run.thread_id,
        thread=outcome.program_thread_id or run.thread_id[:8],
        name=run.name,
        is_named=run.name != outcome.first_input,
        graph=outcome.graph,
        input=outcome.last_input or outcome.first_input,
        answer=outcome.answer,
        turns=outcome.turns,
        status=run.status,
        state=_WORDS[run.status],
        failure=_failure(run),
        findings=_findings(run),
        tokens=outcome.total_tokens,
        cost=outcome.cost,
        seconds=outcome.seconds,
        size=run.size,
        active=run.active,
        excerpt=excerpt_of(run.found_in, search) if found_in else None,
        found_in=found_in,
        note=outcome.incomplete if outcome.incomplete != outcome.failure else "",
    )


def _found_in(run: RunSummary) -> Found | None:
    """None unless a search has found a text inside the run. Its name and its ids are outside."""
    outcome = run.outcome
    if not run.found_in:
        return None
    texts: dict[str | None, Found | None] = {
        **dict.fromkeys([run.thread_id, outcome.program_thread_id, run.name]),
        outcome.first_input: "other",
        outcome.last_input: "input",
        outcome.failure: "failure",
        outcome.answer: "answer",
    }
    return texts.get(run.found_in, "other")


def _failure(run: RunSummary) -> Fault | None:
    outcome = run.outcome
    ending = "was cut off" if outcome.was_cut_off else "failed"
    if not outcome.failed_turns:  # a server's list does not count turns
        return Fault(f"Its last turn {ending}", outcome.failure) if outcome.failure else None
    *earlier, last = outcome.failed_turns
    more = f" (and {len(earlier):,} before it)" if earlier else ""
    return Fault(f"Turn {last} {ending}{more}", outcome.failure)


def _findings(run: RunSummary) -> Fault | None:
    faults = [one for one in run.outcome.findings or () if one["level"] == "fault"]
    if not faults:
        return None
    return Fault(counted(len(faults), "finding"), shorten(faults[-1]["message"], _LONGEST_FINDING))


def failing_span(tree: CallTree) -> int | None:
    """In the last turn that failed or was cut off: the innermost span that ended as the turn did."""
    children: dict[int | None, list[Span]] = {}
    for _, span in sorted(tree.spans.items()):
        if span.status in ("error", "cut_off"):
            children.setdefault(span.parent, []).append(span)
    turns = [span for span in children.get(None, ()) if span.kind == "turn"]
    if not turns:
        return None
    span = turns[-1]
    while inner := [one for one in children.get(span.id, ()) if _ended_as(one, turns[-1])]:
        span = inner[-1]
    return span.id


def _ended_as(span: Span, turn: Span) -> bool:
    """Neither an error that was caught nor a task that was cancelled beside the failure is its cause."""
    if turn.status == "cut_off":
        return span.status == "cut_off" or was_stopped(span.error)
    ours, theirs = ((one.error or "")[:_SAME_ERROR] for one in (span, turn))
    return ours == theirs
