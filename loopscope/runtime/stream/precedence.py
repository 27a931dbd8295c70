"""On a resume, lets the subgraph that the user is stepping start before the tasks beside it.

Those are held as soon as they reach a step. One that had taken a lock or a semaphore of the user's on the
way would keep the stepped subgraph from ever starting.
"""

import threading
from collections.abc import Sequence

from loopscope.model.namespaces import Namespace
from loopscope.runtime.stream.latches import Boundary


class Precedence:
    def __init__(self, scope: Sequence[str]) -> None:
        """`scope` is the namespaces from the root graph down to that subgraph."""
        self._awaited = dict(zip(scope, scope[1:]))  # noqa: RUF007 - by the namespace of the graph around it
        self._waiting = 0
        self._changed = threading.Condition()

    def wait_for_turn(self, task_namespace: str, boundary: Boundary) -> None:
        outer = boundary.namespace
        with self._changed:
            if outer not in self._awaited or Namespace(self._awaited[outer]).is_inside(task_namespace):
                return
            self._waiting += 1
            if self._waiting >= boundary.workers:  # the subgraph is queued behind these very tasks
                self.end()
            self._changed.wait_for(lambda: outer not in self._awaited)
            self._waiting -= 1

    def began(self, namespace: str) -> None:
        with self._changed:
            if self._awaited and namespace == list(self._awaited.values())[-1]:
                self.end()

    def task_ended(self, task_namespace: str) -> None:
        """It may have ended without calling the subgraph."""
        with self._changed:
            if any(Namespace(namespace).is_inside(task_namespace) for namespace in self._awaited.values()):
                self.end()

    def end(self) -> None:
        with self._changed:
            self._awaited = {}
            self._changed.notify_all()
