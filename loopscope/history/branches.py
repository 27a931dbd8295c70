"""A run's branches, and what each is called."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from loopscope.history.history import History
from loopscope.history.questions import NOT_RECORDED, questions_at
from loopscope.model.errors import LoopscopeError
from loopscope.model.journal import BranchName, Failure, Tried
from loopscope.model.spans import ModelSpan
from loopscope.model.steps import Step
from loopscope.privacy.policy import hide
from loopscope.values.plain import plain, shorten, to_json

_LONGEST_NAME = 60
_LONGEST_ANSWER = 30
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


def branch_ends(history: History) -> list[Step]:
    """The last step of each branch of the root graph, oldest first. Other branches may lead on from it."""
    return [step for step in history.order if not step.namespace and is_an_end(history, step)]


def is_an_end(history: History, step: Step) -> bool:
    return all(forks_off(history, later) for later in history.followers(step))


def forks_off(history: History, step: Step) -> bool:
    """Whether a step leaves its parent's branch, and does not carry it on.

    An edit after a branch's last step carries it on, unless that step has failed or asked. That outcome is
    then where the old branch ends, so that it can be compared, retried or answered.
    """
    parent = history.parent(step)
    if parent is None or step.source == "fork":
        return parent is not None
    first = history.followers(parent)[0]
    if not first.is_edit_or_rerun or not _was_run(history, parent):
        return step != first
    return step != history.led_to(parent) or bool(history.journal.of(step.id, BranchName))


def _was_run(history: History, step: Step) -> bool:
    is_stuck = any(task.error or task.interrupts for task in history.tasks(step))
    return bool(is_stuck or history.led_to(step) or history.journal.of(step.id, Failure))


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
    kinds: Any = Tried | ModelSpan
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
    return not step.namespace and (history.parent(step) is None or forks_off(history, step))


def _shown(history: History, step: Step) -> Step:
    return step if history.is_shown(step) else history.led_to(step) or step


def _default_name(history: History, start: Step) -> str:
    parent = history.parent(start)
    if parent is None:
        return "original"
    if history.journal.of(start.id, Tried):
        return f"tried reply at step {parent.number}"
    if start.source == "fork" and (answer := _other_answer(history, parent, start)) is not NOT_RECORDED:
        return f"answer {shorten(_answer_text(hide(answer)), _LONGEST_ANSWER)} at step {parent.number}"
    return f"{_KINDS.get(start.source, 'on from')} step {parent.number}"


def _other_answer(history: History, old: Step, new: Step) -> Any:
    """The first answer that a step was given on its new branch, and not on its old one."""

    def answers(step: Step) -> list[tuple[Any, ...]]:
        given = (one for one in questions_at(history, step) if one.answer is not NOT_RECORDED)
        return [(one.step.path, one.task.path, one.position, plain(one.answer)) for one in given]

    before = answers(old)
    return next((answer[-1] for answer in answers(new) if answer not in before), NOT_RECORDED)


def _answer_text(answer: Any) -> str:
    """An approval is named for its decisions."""
    match answer:
        case {"decisions": [*decisions]} if decisions:
            return ", ".join(dict.fromkeys(map(_answer_text, decisions)))
        case {"type": "approve" | "edit" | "reject" | "respond" as decision}:
            return str(decision)
    return to_json(answer)
