"""Folds the moments of a trail into a short chain of events."""

from typing import Any

from loopscope.queries.follow.leads import leads_of
from loopscope.queries.follow.story import Event
from loopscope.queries.follow.trail import Moment, Trail

_MOST_WORDINGS = 4  # of one source. Two filings that disagree are two origins, and forty are a few
_CODE = ("node", "middleware", "router")


def chain_of(trail: Trail, branches: dict[str, str]) -> tuple[Event, ...]:
    """`branches` has the name of each root step's branch, if the run has several."""
    folds: dict[Any, list[Moment]] = {}
    wordings: dict[Any, list[str]] = {}
    for moment in trail.moments:
        span = moment.visit.span if moment.visit else None
        doer = (span.kind, span.name, span.node) if span else None
        key = moment.event, moment.place, moment.graphs, _branch(moment, branches), doer
        is_data = moment.event == "origin" and not (span and span.kind in _CODE)
        wording = moment.clause + (trail.matches.excerpt(moment.content) if is_data else "")
        known = wordings.setdefault(key, [])
        if wording not in known and len(known) < _MOST_WORDINGS:
            known.append(wording)
        folds.setdefault((key, wording if wording in known else known[-1]), []).append(moment)
    return tuple(_event(trail, moments, _branch(moments[0], branches)) for moments in folds.values())


def _branch(moment: Moment, branches: dict[str, str]) -> str | None:
    return branches.get(moment.root.id) if moment.root else None


def sentence_of(clause: str, more: str = "") -> str:
    return f"{clause[0].upper()}{clause[1:]}. {more}".strip()


def _event(trail: Trail, moments: list[Moment], branch: str | None) -> Event:
    first, hide = moments[0], trail.index.contents.hider.hide
    span = first.visit.span if first.visit else None
    return Event(
        event=first.event,
        span=span.id if span else None,
        kind=span.kind if span else None,
        name=hide(span.name) if span else None,
        node=span.node or None if span else None,
        step=first.step,
        place=first.place,
        excerpt=trail.matches.excerpt(first.content),
        sentence=hide(sentence_of(first.clause, first.more)),
        graphs=first.graphs,
        branch=branch,
        checkpoint_id=first.shown_by.id if first.shown_by else None,
        count=len(moments),
        spans=tuple(dict.fromkeys(one.visit.span.id for one in moments if one.visit)),
        last_step=moments[-1].step,
        leads=leads_of(trail, first),
    )
