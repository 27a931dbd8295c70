"""A run's branches, and what each is called."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from loopscope.history.thread import History
from loopscope.privacy.policy import hide
from loopscope.records.errors import LoopscopeError
from loopscope.records.journal import BranchName, ModelCall, Tried
from loopscope.records.steps import Step

_LONGEST_NAME = 60
_KINDS = {"update": "edit at", "fork": "rerun of", "input": "new turn after"}


@dataclass(frozen=True)
class Branch:
    first: Step  # the first of its own steps that is shown. Its name is stored there
    name: str


def branches(history: History) -> list[Branch]:
    """Of the root graph, oldest first."""
    found, seen = [], Counter[str]()
    for start in (step for step in history.order if _starts_one(history, step)):
        first, default = _shown(history, start), _default_name(history, start)
        seen[default] += 1
        default += f" #{seen[default]}" if seen[default] > 1 else ""
        given = history.journal.of(first.id, BranchName)
        found.append(Branch(first, (given[-1].name if given else "") or default))
    return found


def branch_of(history: History, step: Step) -> Branch:
    earlier = history.ancestors(history.root_of(step))
    first = _shown(history, next(one for one in earlier if _starts_one(history, one)))
    return next(branch for branch in branches(history) if branch.first == first)


def name_from(history: History, step: Step) -> str | None:
    """The name of the branch whose first step this is, if it is one's."""
    parent = history.parent(step)
    after_a_hidden_start = parent and _starts_one(history, parent) and _shown(history, parent) == step
    return branch_of(history, step).name if _starts_one(history, step) or after_a_hidden_start else None


def tried_on(history: History, step: Step) -> list[Tried]:
    """The tried replies that led to a step. A rerun or an edit of the step that got one leaves it behind."""
    steps = history.branch(history.root_of(step))
    kept = [one for one, later in zip(steps, [*steps[1:], None]) if later is None or later.source == "loop"]
    return [tried for one in kept for tried in tried_at(history, one)]


def tried_at(history: History, step: Step) -> list[Tried]:
    """Without a reply whose call was made again, for real, by a retry or an answer."""
    journal, kept = history.journal, list[Tried]()
    kinds: Any = Tried | ModelCall
    for record in journal.of(step.id, kinds):
        if isinstance(record, Tried):
            kept.append(record)
        else:
            kept = [tried for tried in kept if journal.item(tried.request).get("place") != record.place]
    return kept


def checked_name(history: History, branch: Branch, text: str) -> str:
    """An empty one gives the branch its default name back."""
    name = hide(" ".join(text.split()))
    if len(name) > _LONGEST_NAME:
        raise LoopscopeError(f"A branch's name can have {_LONGEST_NAME} characters. Shorten it.")
    if any(other.name == name and other.first != branch.first for other in branches(history)):
        raise LoopscopeError(f"Another branch is called {name}. Choose another name.")
    return name


def _starts_one(history: History, step: Step) -> bool:
    if step.namespace:
        return False
    parent = history.parent(step)
    return parent is None or step.source == "fork" or history.followers(parent)[0] != step


def _shown(history: History, step: Step) -> Step:
    return step if history.is_shown(step) else history.led_to(step) or step


def _default_name(history: History, start: Step) -> str:
    parent = history.parent(start)
    if parent is None:
        return "original"
    is_tried = history.journal.of(start.id, Tried)
    return f"{'tried reply at' if is_tried else _KINDS.get(start.source, 'on from')} step {parent.number}"
