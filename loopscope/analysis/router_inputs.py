"""Says what a router was given, where that is not the state that its step shows."""

from typing import Any

from loopscope.analysis.superstep import alike
from loopscope.history.history import History
from loopscope.history.routes import Route
from loopscope.model.channels import ROOT, START
from loopscope.model.namespaces import Namespace
from loopscope.model.spans import Span
from loopscope.model.steps import Step
from loopscope.privacy.policy import hide
from loopscope.values.plain import plain, shorten, to_json

_MOST_KEYS, _LONGEST_VALUE, _MOST_ITEMS = 8, 60, 20
_RULE = "A router gets the keys of its parameter's type, or else those of its node's input schema."


def what_the_router_got(history: History, step: Step, route: Route) -> str:
    """Empty if it got the whole state of the step that it led to, or if that was not recorded."""
    before, router = history.parent(step), route.router
    if before is None or router is None:
        return ""
    spans = history.journal.routers_of(before.id, route.task_id)
    span = next((one for one in reversed(spans) if one.name in (router.name, "(lambda)")), None)
    if (given := _given_to(history, span)) is None:
        return ""
    state = history.snapshot(step).values
    if lacks := _lacking(given, state):
        return lacks
    others = {key for task in history.tasks(before) if task.id != route.task_id for key in task.keys}
    if stale := [
        key for key in given if key in others and key in state and not alike(given[key], state[key])
    ]:
        return (
            f"It got {_listed({key: given[key] for key in stale})}: a router does not see what the other "
            "tasks of its step wrote."
        )
    return ""


def what_it_lacked(history: History, router: Span) -> str:
    """Of one that has failed, so that its step led nowhere."""
    if router.checkpoint_id not in history or (given := _given_to(history, router)) is None:
        return ""
    step = history.step(router.checkpoint_id)
    if Namespace(router.task).path[:-1] != step.path:  # it is in a subgraph that has no steps of its own
        return ""
    return _lacking(given, history.snapshot(step).values, f"The router {router.name}")


def _given_to(history: History, router: Span | None) -> dict[str, Any] | None:
    given = history.shown(router.input) if router and router.input else None
    return given if isinstance(given, dict) else None


def _lacking(given: dict[str, Any], state: dict[str, Any], who: str = "It") -> str:
    missing = [key for key in state if key not in given and key not in (START, ROOT)]
    if not missing:
        return ""
    named = ", ".join(missing[:_MOST_KEYS]) + ", …" * (len(missing) > _MOST_KEYS)
    return (
        f"{who} got {'only ' + _listed(given) if given else 'no key'}, and not {named} of the state. {_RULE}"
    )


def _listed(values: dict[str, Any]) -> str:
    """A long list or dict is only counted, since a router runs at every step."""
    chosen = dict(list(values.items())[:_MOST_KEYS])
    long = {
        key: len(one)
        for key, one in chosen.items()
        if isinstance(one, list | dict) and len(one) > _MOST_ITEMS
    }
    shown = hide(plain({key: one for key, one in chosen.items() if key not in long}))
    texts = (
        f"{key} ({long[key]:,} items)"
        if key in long
        else f"{key}={shorten(to_json(shown.get(key)), _LONGEST_VALUE)}"
        for key in chosen
    )
    return ", ".join(texts) + ", …" * (len(values) > _MOST_KEYS)
