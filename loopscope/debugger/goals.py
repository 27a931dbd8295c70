"""Where each control aims.

As in pdb, the controls differ in depth: Step stops at the current depth, Into one level deeper, Out one
level higher, and Continue at none. They also differ in scope, because subgraphs run side by side.
"""

import math
from dataclasses import dataclass
from typing import Literal

from loopscope.model.steps import Step

Verb = Literal["step", "into", "out", "continue"]


@dataclass(frozen=True)
class Goal:
    """The first step within `scope` that is no deeper than `depth`. Nothing outside the scope is let go."""

    scope: tuple[str, ...] = ("",)  # the namespaces from the root graph down to the one that may move
    depth: float = 0

    @classmethod
    def of(cls, verb: Verb, start: Step) -> "Goal":
        if verb == "continue":
            return cls(depth=-1)
        if verb == "out" and start.enclosing:
            return cls(start.enclosing, start.depth - 1)
        return cls((*start.enclosing, start.namespace), start.depth + (verb == "into"))

    def covers(self, step: Step) -> bool:
        return self.scope[-1] in (step.namespace, *step.enclosing)

    def leaving(self, namespace: str) -> "Goal":
        """Once the subgraph that was to move has ended, whatever comes next around it will do."""
        if namespace not in self.scope[1:]:
            return self
        return Goal(self.scope[: self.scope.index(namespace)], math.inf)


ANY_STEP = Goal(depth=math.inf)
