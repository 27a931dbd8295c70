"""What must be known before another program's thread is copied: whether a graph fits it, and its settings."""

import re
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage

from loopscope.designs.providers import is_scripted
from loopscope.designs.spec import LoopSpec
from loopscope.history.history import History
from loopscope.history.older_threads import why_not_resumable
from loopscope.model.channels import START, UNKNOWN_NODE
from loopscope.model.errors import LoopscopeError
from loopscope.model.program_messages import PLACEHOLDER
from loopscope.privacy.keys import KEYS
from loopscope.sources.agent_server.history import ServerHistory
from loopscope.stores.lookup import run_in
from loopscope.targets.inputs import as_typed
from loopscope.targets.target import Target
from loopscope.values.plain import to_json
from loopscope.values.secret_settings import has_secret

_STEPS_CHECKED = 50
# LangGraph and its server put these in a checkpoint's metadata, beside the run's own settings.
_NOT_SETTINGS = {
    "source",
    "step",
    "parents",
    "writes",
    "thread_id",
    "thread_ts",
    "run_id",
    "run_attempt",
    "created_by",
}
_LIBRARY_PREFIXES = ("checkpoint_", "langgraph_", "ls_", "lc_", "__")
# A server adds these to each run, and leaves them empty unless it has its own auth.
_SERVERS_SETTINGS = ("user_id", "langgraph_auth_user", "langgraph_auth_user_id", "langgraph_auth_permissions")
_CHOOSE = "Choose the graph that wrote it."


@dataclass(frozen=True)
class Fit:
    refusal: str = ""  # why the graph cannot be the thread's
    doubts: tuple[str, ...] = ()  # differences that a later version of the same graph may have


@dataclass(frozen=True)
class Settings:
    config: dict[str, Any]
    context: Any
    withheld: tuple[str, ...]  # keys, which are not shown or copied
    whole: bool  # Loopscope stored them. Otherwise only text, numbers and flags are known


class CopyDiffers(LoopscopeError):
    """A server's thread was rebuilt, and the user has yet to agree to how the result differs."""

    def __init__(self, differences: list[str]) -> None:
        super().__init__(f"Nothing was copied. {' '.join(differences)}")
        self.differences = differences


def why_not_copied(source: History) -> str:
    return "" if isinstance(source, ServerHistory) else why_not_resumable(source)


def fit_of(source: History, target: Target) -> Fit:
    if refusal := why_not_copied(source):
        return Fit(refusal)
    head, shape = source.head(), target.graph.shape
    state = source.snapshot(head)
    ran = {node for step in source.branch(head)[-_STEPS_CHECKED:] for node in source.next(step)}
    ran -= {START, UNKNOWN_NODE}
    nodes, keys = sorted(ran - set(shape.parts)), sorted(set(state.values) - {START, *shape.channels})
    lacks_nodes = f"This thread ran {', '.join(nodes)}, which {target.label} lacks."
    lacks_keys = f"This thread's state has {', '.join(keys)}, which {target.label} lacks and would drop."
    if nodes and len(nodes) * 2 >= len(ran):
        return Fit(f"{lacks_nodes} {_CHOOSE}")
    if keys and len(keys) == len(set(state.values) - {START}):
        return Fit(f"{lacks_keys} {_CHOOSE}")
    if isinstance(target.design, LoopSpec) and is_scripted(target.design.model) and not _was_scripted(source):
        return Fit(f"The loop builder's scripted model did not write this thread. {_CHOOSE}")
    offered = shape.tool_names
    answered = {one.name for one in state.messages if isinstance(one, ToolMessage) and one.status != "error"}
    waiting = {call["name"] for one in state.messages[-1:] for call in getattr(one, "tool_calls", ())}
    tools = sorted(str(name) for name in (answered | waiting) - {None, *offered}) if offered else []
    lacks_tools = f"This thread called {', '.join(tools)}, which is not among the tools of {target.label}."
    unstored = [key for key, value in state.values.items() if PLACEHOLDER in to_json(value)]
    lacks_values = (
        f"{', '.join(unstored)} could not be stored in full, so nodes would get a placeholder's text."
    )
    found = {lacks_nodes: nodes, lacks_keys: keys, lacks_tools: tools, lacks_values: unstored}
    starred = [key for key, value in state.values.items() if _has_stars_for_a_key(to_json(value))]
    found[f"{', '.join(starred)} may have stars where your program had a key."] = starred
    return Fit(doubts=tuple(doubt for doubt, names in found.items() if names))


def _has_stars_for_a_key(text: str) -> bool:
    """A program's run that an earlier Loopscope stored has a star for each character of one."""
    return not set(map(len, re.findall(r"\*{8,}", text))).isdisjoint(map(len, KEYS.spellings()))


def _was_scripted(source: History) -> bool:
    run = run_in(source.database, source.thread_id)
    if run and "design" in run.origin and "kind" not in run.origin["design"]:
        return is_scripted(run.origin["design"].get("model", "scripted"))
    replies = (one for one in source.snapshot(source.head()).messages if isinstance(one, AIMessage))
    return any("script_reply" in reply.response_metadata for reply in replies)


def settings_of(source: History) -> Settings:
    """LangGraph copies a config's text, numbers and flags into each checkpoint, and never the context."""
    if run := run_in(source.database, source.thread_id):
        return Settings(*as_typed(run.config, run.context), run.withheld, whole=True)
    if isinstance(source, ServerHistory) and source.last_settings:
        return _of_a_servers_run(source.last_settings)
    metadata = source.stored.metadata(source.head())
    kept, withheld = _own({name: one for name, one in metadata.items() if isinstance(one, str | int | float)})
    return Settings({"configurable": kept}, None, withheld, whole=False)


def _of_a_servers_run(started_with: dict[str, Any]) -> Settings:
    config, given = started_with.get("config") or {}, started_with.get("context")
    configurable, withheld = _own(config.get("configurable") or {})
    context, also_withheld = _own(given if isinstance(given, dict) else {})
    limit = {name: config[name] for name in config.keys() & {"recursion_limit"}}
    used = {name: one for name, one in configurable.items() if one or name not in _SERVERS_SETTINGS}
    typed = as_typed({**limit, "configurable": used}, context or None)
    return Settings(*typed, tuple(dict.fromkeys([*withheld, *also_withheld])), whole=True)


def _own(settings: dict[str, Any]) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Without what LangGraph adds and without keys, and then the names of those keys."""
    own = {
        name: value
        for name, value in settings.items()
        if name not in _NOT_SETTINGS
        and (not name.startswith(_LIBRARY_PREFIXES) or name.startswith("langgraph_auth_"))
    }
    withheld = tuple(name for name, value in own.items() if has_secret(name, value))
    return {name: value for name, value in own.items() if name not in withheld}, withheld
