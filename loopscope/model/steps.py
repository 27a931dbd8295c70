"""A step: one checkpoint, without its state."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from loopscope.model.channels import DELTA_COUNTERS
from loopscope.model.namespaces import Namespace


@dataclass(frozen=True)
class Step:
    """Holds where a checkpoint stands in its run's tree."""

    id: str
    namespace: str  # empty at the root
    parent: str | None
    number: int  # LangGraph's own step number
    source: str  # input, loop, update (an edit) or fork (a rerun)
    owner: str | None  # in a subgraph: the checkpoint of the enclosing graph whose task ran it
    enclosing: tuple[str, ...]  # the namespaces around this one
    agent_name: str | None
    delta_keys: tuple[str, ...]

    @classmethod
    def from_metadata(
        cls, id: str, namespace: str, parent: str | None, metadata: Mapping[str, Any]
    ) -> "Step":
        def entry(name: str, kind: type, default: Any) -> Any:  # another program may have stored anything
            return metadata[name] if isinstance(metadata.get(name), kind) else default

        owners = entry("parents", dict, {})
        enclosing = tuple(sorted((name for name in owners if name != namespace), key=len))
        return cls(
            id,
            namespace,
            parent,
            entry("step", int, -1),
            entry("source", str, "loop"),
            owners[enclosing[-1]] if enclosing else None,
            enclosing,
            entry("lc_agent_name", str, None),
            tuple(entry(DELTA_COUNTERS, dict, {})),
        )

    @property
    def is_edit_or_rerun(self) -> bool:
        return self.source in ("update", "fork")

    @property
    def depth(self) -> int:
        return len(self.enclosing)

    @property
    def task_namespace(self) -> str:
        """The same for all subgraphs that one task calls."""
        return Namespace(self.namespace).of_its_task

    @cached_property
    def path(self) -> tuple[str, ...]:
        """The enclosing nodes."""
        return Namespace(self.namespace).path
