"""One thing that is wrong with a graph design, and where."""

from dataclasses import dataclass
from typing import Literal

from loopscope.designs.graph.spec import GraphSpec, sources_of
from loopscope.model.errors import LoopscopeError, OptionError

_MOST_SHOWN = 10


@dataclass(frozen=True)
class Problem:
    part: Literal["node", "edge", "key", "graph"]
    at: str | int | None  # a node's or a key's name, or an edge's index. The node may be __start__
    text: str  # the cause and the fix
    field: tuple[str | int, ...] = ()  # its place in that part's JSON, such as ("cases", 1, "when")
    blocks: bool = True  # the design does not compile until it is fixed

    def sentence(self, spec: GraphSpec) -> str:
        """With its place, for where there is no diagram to show that."""
        place = "The graph" if self.part == "graph" else f"{self.part.title()} {self.at}"
        if isinstance(self.at, int):
            place = f"The edge from {' and '.join(sources_of(spec.edges[self.at])) or 'nowhere'}"
        field = f" ({'.'.join(map(str, self.field))})" if self.field else ""
        return f"{place}{field}: {self.text}"


class DesignProblems(LoopscopeError):
    """A graph design cannot be built."""

    def __init__(self, spec: GraphSpec, problems: list[Problem]) -> None:
        lines = [problem.sentence(spec) for problem in problems[:_MOST_SHOWN]]
        lines += [f"And {len(problems) - _MOST_SHOWN} more."] * (len(problems) > _MOST_SHOWN)
        super().__init__("\n  ".join(["The design cannot be built yet.", *lines]))
        self.problems = problems


def problems_in(error: LoopscopeError) -> list[Problem]:
    """The places in a design that an error of building it points to."""
    if isinstance(error, OptionError):
        text = "The loop cannot be built with this. The cause is on the Debug tab."
        return [Problem("graph", None, text, (error.option,))]
    return error.problems if isinstance(error, DesignProblems) else []
