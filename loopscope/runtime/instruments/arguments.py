"""Notes what a tool's function really receives. A callback is told only what the model asked for."""

from contextlib import suppress
from functools import cache
from typing import Any

from langchain_core.tools import BaseTool

from loopscope.compat.patches import ability
from loopscope.compat.tools import hear_of_arguments, injected_key, is_taken
from loopscope.model.program_messages import PLACEHOLDER
from loopscope.privacy.marks import STAND_IN
from loopscope.privacy.policy import hide
from loopscope.runtime.instruments.known_keys import UNTRACKED
from loopscope.runtime.instruments.scopes import current_scope
from loopscope.values.exact import Writer, is_data


@cache
def listen() -> None:
    with ability("A tool's span shows the arguments of its call, and not what its function received."):
        hear_of_arguments(_note)


def without_a_runtime(given: Any) -> tuple[Any, str]:
    """A call's arguments and its note. ToolNode fills any parameter named `runtime`, whatever its type."""
    if not (isinstance(given, dict) and type(given.get("runtime")).__name__ == "ToolRuntime"):
        return given, ""
    note = "LangGraph put its ToolRuntime in place of the argument 'runtime': rename it, or give it that type"
    return {**given, "runtime": _added("runtime", given["runtime"])}, note


def _note(tool: BaseTool, by_position: tuple[Any, ...], by_name: dict[str, Any]) -> None:
    scope = current_scope()
    if not (scope and (call := scope.recorder.calls.get(scope.run_id))):
        return
    with suppress(Exception):  # a fault in recording must not fail the tool
        named = {name: one if name in call.arguments else _added(name, one) for name, one in by_name.items()}
        named = without_a_runtime(named)[0]
        if untracked := scope.recorder.values.untracked:
            added = (name for name in named if name not in call.arguments)
            named |= {name: UNTRACKED for name in added if injected_key(tool, name) in untracked}
        received = [*by_position, *[named] * bool(named)] if by_position else named
        call.span = call.span.changed(received=scope.recorder.values.shown(received))
        if not by_position and (lost := [name for name in call.arguments if name not in by_name]):
            call.span = call.span.changed(note=_why_lost(tool, sorted(lost)))


def _why_lost(tool: BaseTool, names: list[str]) -> str:
    """Of arguments of the call that the function does not get. One of the schema's may have an alias."""
    taken = [name for name in names if is_taken(tool, name) and name in tool.args]
    unknown = [name for name in names if name not in tool.args and name not in _aliases(tool)]
    notes = {
        "LangChain keeps that name for itself, so rename the parameter": taken,
        "its schema has no such argument": unknown,
    }
    return "; ".join(
        f"its function never got {', '.join(map(repr, lost))}: {why}" for why, lost in notes.items() if lost
    )


def _aliases(tool: BaseTool) -> list[Any]:
    fields = getattr(tool.args_schema, "model_fields", {}).values()
    return [alias for field in fields for alias in (field.alias, field.validation_alias)]


def _added(name: str, value: Any) -> Any:
    """A default, or what is injected. LangChain keeps that from callbacks, since it is often a key."""
    if isinstance(value, dict) and "messages" in value:  # the state, which is stored anyway
        return value
    if type(value).__name__ == "ToolRuntime" or not is_data(value):  # that has the config and the context
        return f"{PLACEHOLDER}{type(value).__name__}>"
    written = {name: Writer().write(value)}
    hidden = hide(written, STAND_IN)
    return value if hidden == written else hidden[name]
