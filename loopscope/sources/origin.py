"""What a run stores of the program that made it. No worker has its graph, so its shape is stored too."""

import json
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from pydantic import TypeAdapter

from loopscope.drivers.attached import AttachedDriver
from loopscope.model.program_messages import GraphSeen
from loopscope.model.shape import GraphShape, linked
from loopscope.privacy.policy import hide
from loopscope.stores.database import Database
from loopscope.stores.own.older_runs import was_underway
from loopscope.stores.own.runs import RunInfo
from loopscope.stores.own.summaries import STOPPED_DURING_IT
from loopscope.values.source_keys import without_source_keys

_KEY = "attached"
GIVEN_UP = "Your program cancelled this call, or stopped reading its stream."
FAILED_AT_ONCE = "The call failed before its first step."


@dataclass(frozen=True)
class Origin:
    key: str  # of its graph
    shapes: list[GraphShape]
    reference: str  # file.py:name, if a worker could load the graph
    interpreter: str
    python: str
    langgraph: str
    folder: str  # the program's working folder
    thread_id: str | None = None  # the program's own
    unfinished: str = ""  # why its last call has no recorded end

    @classmethod
    def of(cls, seen: GraphSeen, process: AttachedDriver) -> "Origin":
        used = process.interpreter
        return cls(
            seen.key, seen.shapes, seen.reference, used.path, used.python, used.langgraph, process.folder
        )

    @property
    def is_incomplete(self) -> bool:
        """Steps may be missing. One that the program itself gave up is stored whole."""
        return self.unfinished not in ("", GIVEN_UP) and not self.unfinished.startswith(FAILED_AT_ONCE)

    @cached_property
    def shape(self) -> GraphShape:
        return linked(self.shapes)

    @property
    def label(self) -> str:
        """Most graphs have no name of their own."""
        name, nodes = self.shapes[0].name, ", ".join(self.shapes[0].nodes)
        return name if name != "LangGraph" else nodes if len(nodes) <= 40 else f"{nodes[:39]}…"

    def stored_in(self, run: RunInfo) -> RunInfo:
        data = _ADAPTER.dump_python(self, mode="json", exclude={"shapes"})
        return replace(run, origin={_KEY: {**hide(data), "shapes": _stored(*self.shapes)}})


_ADAPTER, _SHAPES = TypeAdapter(Origin), TypeAdapter(list[GraphShape])


def origin_of(run: RunInfo) -> Origin | None:
    """None for a run that Loopscope drove."""
    data = run.origin.get(_KEY)
    return data and replace(
        _ADAPTER.validate_python({**data, "shapes": []}), shapes=_shapes(json.dumps(data["shapes"]))
    )


@lru_cache(16)
def _shapes(text: str) -> list[GraphShape]:
    """All runs of a graph have the same."""
    return _SHAPES.validate_python(json.loads(text))


def why_incomplete(run: RunInfo | None) -> str:
    """Empty unless it is a program's run that may lack steps."""
    origin = run and origin_of(run)
    return origin.unfinished if origin and origin.is_incomplete else ""


def why_cut_off(database: Database, run: RunInfo | None) -> str:
    """Of a run in a format before 6, whose turns have no status."""
    origin = run and origin_of(run)
    if origin and (origin.is_incomplete or origin.unfinished == GIVEN_UP):
        return origin.unfinished
    return STOPPED_DURING_IT if run and was_underway(database, run.thread_id) else ""


@lru_cache(64)
def _stored(*shapes: GraphShape) -> Any:
    data = _SHAPES.dump_python(list(shapes), mode="json", exclude={"__all__": {"family"}})
    return _without_keys(data)


def _without_keys(data: Any) -> Any:
    """Only its source quotes the user's texts. The rest names nodes, tools and channels."""
    if isinstance(data, list):
        return list(map(_without_keys, data))
    if not isinstance(data, dict):
        return data
    if isinstance(data.get("text"), str):  # a `Source`
        return data | {part: without_source_keys(data[part], data["text"]) for part in ("text", "summary")}
    return {name: _without_keys(value) for name, value in data.items()}
