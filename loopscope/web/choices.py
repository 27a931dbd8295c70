"""The graphs that the sidebar lists."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from loopscope.designs.designs import Design
from loopscope.designs.spec import LoopSpec
from loopscope.files.sources import short_path
from loopscope.targets.project import Project
from loopscope.targets.target import Target

BUILDER = "Loop builder"
GRAPH_BUILDER = "Graph builder"
BUILDERS = (BUILDER, GRAPH_BUILDER)
PROGRAM = "Your program"
RECORDING = "A recording"
EXAMPLE = "Example"
EXAMPLES = "Examples"  # stands for them all in the list of graphs


def builder_of(design: Design) -> str:
    return BUILDER if isinstance(design, LoopSpec) else GRAPH_BUILDER


@dataclass(frozen=True)
class Choice:
    reference: str
    description: str = ""
    example: Callable[[], str | None] = lambda: None  # an input to start with


class Choices(dict[str, Choice]):
    """By the name that the list shows. The builders are not among them."""

    def add_project(self, project: Project, title: str) -> dict[str, str]:
        """Gives the listed name of each of its graphs."""
        known = {choice.reference for choice in self.values()}
        for name in project.entries:
            if (reference := f"{project.file}:{name}") not in known:
                self[f"{title}: {name}"] = Choice(
                    reference, project.description(name), partial(project.example, name)
                )
        return {name: f"{title}: {name}" for name in project.entries}

    def name_of(self, target: Target) -> str:
        """A target that is not listed yet is added."""
        name = next((name for name, one in self.items() if one.reference == target.reference), None)
        if name is None:
            self[name := short_path(target.reference)] = Choice(target.reference)
        return name

    def examples(self) -> list[str]:
        return [name for name in self if name.startswith(f"{EXAMPLE}: ")]

    def own(self) -> list[str]:
        return [name for name in self if name not in self.examples()]
