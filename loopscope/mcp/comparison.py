"""Two runs, or two branches of one, compared in lines of text."""

import sys
from collections.abc import Iterator

from loopscope.analysis.compare import Comparison, Side, compare
from loopscope.analysis.traces.differences import Difference
from loopscope.analysis.traces.excerpts import around_the_difference, headline, sides
from loopscope.history.branches import branch_ends, branch_of
from loopscope.model.errors import LoopscopeError
from loopscope.privacy.policy import Hider
from loopscope.queries.runs import FoundRun
from loopscope.sessions.second_run import side_of
from loopscope.values.messages import one_line, role_of
from loopscope.values.plain import counted

_LONGEST = 240  # characters of one side


def comparison_lines(run: FoundRun, other: FoundRun, hider: Hider) -> Iterator[str]:
    """No graph is loaded for it, so nodes and edges that did not run are not compared."""
    a, b = _sides(run, other)
    found = compare(a, b)
    for label, one, side in (("A", run, a), ("B", other, b)):
        branch = f", branch {branch_of(side.history, side.tip).name}" * (len(branch_ends(side.history)) > 1)
        yield f"{label}: {one.id}{branch}"
    yield from _parting(found, hider)
    if found.unknown:
        yield f"Not recorded for some steps, and so unknown: {', '.join(found.unknown)}."
    ours, theirs = a.totals(), b.totals()
    yield from (f"{name}: A {ours[name]}; B {theirs.get(name)}" for name in ours)
    for difference in (*(one for one, differs in found.settings if differs), *found.state):
        yield from _pair(f"{difference.what} differs", *_sides_of(difference, hider))
    texts = {"system prompt": (a.system_prompt(), b.system_prompt())}
    for number, (*pair, is_equal) in enumerate(found.messages, 1):
        if not is_equal:
            left, right = (f"{role_of(one)}: {one_line(one)}" if one else "(none)" for one in pair)
            texts[f"message {number}"] = left, right
    for name, (left, right) in hider.hide(texts).items():
        if left != right:
            yield from _pair(f"{name} differs", *around_the_difference(left, right, _LONGEST))


def _sides(run: FoundRun, other: FoundRun) -> tuple[Side, Side]:
    history = run.source.history(run.id)
    if other.id != run.id:
        second = other.source.history(other.id)
        return side_of(history, history.head()), side_of(second, second.head())
    if len(ends := branch_ends(history)) < 2:
        raise LoopscopeError(
            "This run has one branch, so it cannot be compared with itself. Name another run."
        )
    return side_of(history, ends[-2]), side_of(history, ends[-1])


def _parting(found: Comparison, hider: Hider) -> Iterator[str]:
    if (parting := found.parting) is None:
        yield "What is known of their steps agrees. Ids and times that each run generated do not count."
        return
    what = headline(parting.difference) if parting.difference else "One is further on"
    yield f"They part after {counted(parting.position, 'step')}. {what}. A {parting.left}; B {parting.right}."
    if parting.difference:
        yield from _pair("first difference", *_sides_of(parting.difference, hider))


def _sides_of(difference: Difference, hider: Hider) -> tuple[str, str]:
    """They are cut only once they are hidden, since a part of a secret is not known as one."""
    left, right = hider.hide(list(sides(difference, sys.maxsize)))
    return around_the_difference(left, right, _LONGEST)


def _pair(title: str, left: str, right: str) -> Iterator[str]:
    yield f"{title}:"
    yield from (f"  {label}: {' '.join(text.split())}" for label, text in (("A", left), ("B", right)))
