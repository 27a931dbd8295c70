"""What is wrong with a graph design, found without running anything."""

from dataclasses import dataclass
from typing import Literal

from loopscope.designs.graph.spec import GraphSpec
from loopscope.records.errors import LoopscopeError


@dataclass(frozen=True)
class Problem:
    part: Literal["node", "edge", "key", "graph"]
    at: str | int | None  # a node's or a key's name, or an edge's index. The node may be __start__
    text: str  # the cause and the fix
    field: tuple[str | int, ...] = ()  # its place in that part's JSON, such as ("cases", 1, "when")
    blocks: bool = True  # the design does not compile until it is fixed


class DesignProblems(LoopscopeError):
    """A graph design cannot be built."""

    def __init__(self, problems: list[Problem]) -> None:
        super().__init__(" ".join(problem.text for problem in problems))
        self.problems = problems


def problems_of(spec: GraphSpec) -> list[Problem]:
    return []
