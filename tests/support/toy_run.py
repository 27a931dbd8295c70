"""A run with no LangGraph, thread or database, for testing the stepping machine alone.

A graph is a list of supersteps. A superstep is a node's name, or a dict of subgraphs that run side by side.
"""

from collections import deque

from loopscope.debugger.breakpoints import Breakpoint, Hit
from loopscope.debugger.goals import Goal
from loopscope.debugger.machine import Go, Halt, Machine
from loopscope.model.steps import Step


class ToyRun:
    """Gives the machine its facts, and plays a stream to it. Nodes in `failing` fail."""

    def __init__(self, graph, breakpoints=(), failing=()):
        self.breakpoints, self.failing = set(breakpoints), set(failing)
        self.ran = []
        self.machine = Machine(self)
        self._steps, self._graphs, self._failed = {}, {"": graph}, set()
        self._open = set()  # namespaces of the subgraphs that have not returned
        self.machine.go(Goal())
        self.machine.arrive(self._add("", None, None))
        self.at = self.machine.halt

    def name(self, step):
        """Such as `sub/x`, or `sub/end`."""
        return "/".join([*step.path, "+".join(self.next(step)) or "end"])

    def show(self, name):
        self.at = Halt(next(step for step in self._steps.values() if self.name(step) == name))

    def give(self, verb, **options):
        self.at = self.machine.control(verb, self.at.step, **options)
        if isinstance(self.at, Go):
            assert not self.at.resume
            self._play(self.machine.go(self.at.goal, self.at.step))
            self.at = self.machine.halt

    # The stream

    def _add(self, namespace, parent, owner):
        enclosing = (*owner.enclosing, owner.namespace) if owner else ()
        number, id = parent.number + 1 if parent else 0, f"{len(self._steps):04}"
        place = (id, namespace, parent and parent.id, number, "loop", owner and owner.id, enclosing)
        self._steps[id] = Step(*place, None, ())
        return self._steps[id]

    def _superstep(self, step):
        graph = self._graphs[step.namespace]
        return graph[step.number] if step.number < len(graph) else None

    def _play(self, released):
        waiting = deque(released)
        while waiting:
            waiting += self._run(waiting.popleft())

    def _run(self, step):
        superstep, owner = self._superstep(step), self._steps.get(step.owner)
        if superstep is None:
            self._open.remove(step.namespace)
            released = self.machine.leave(step.namespace, step.id)
            others = any(first.namespace in self._open for first in self.subgraphs(owner))
            return released + ([] if others else self._go_past(owner))
        if isinstance(superstep, dict):
            names = {
                node: "|".join(filter(None, [step.namespace, f"{node}:{step.id}"])) for node in superstep
            }
            for node, namespace in names.items():
                self._graphs[namespace] = superstep[node]
                self._open.add(namespace)
            return [go for name in names.values() for go in self.machine.arrive(self._add(name, None, step))]
        self.ran.append("/".join([*step.path, superstep]))
        if superstep in self.failing:
            self._failed = set(self.enclosing(step))
            return self._end(self.enclosing(step)[-1], "error")
        return self._go_past(step)

    def _go_past(self, step):
        later = self._add(step.namespace, step, self._steps.get(step.owner))
        return self.machine.arrive(later) if step.owner or self.next(later) else self._end(later, "finished")

    def _end(self, root, reason):
        self.machine.stream_ended()
        self.machine.stop_at(Halt(root, reason))
        return []

    # The facts

    def enclosing(self, step):
        return [step, *self.enclosing(self._steps[step.owner])] if step.owner else [step]

    def follower(self, step, toward):
        return self.led_to(step)

    def led_to(self, step):
        return next((later for later in self._steps.values() if later.parent == step.id), None)

    def subgraphs(self, step):
        return [first for first in self._steps.values() if first.owner == step.id and not first.parent]

    def is_shown(self, step):
        return True

    def next(self, step):
        superstep = self._superstep(step)
        return (superstep,) if isinstance(superstep, str) else tuple(superstep or ())

    def status(self, step):
        return "error" if step in self._failed else "step" if self.next(step) else "finished"

    def breakpoint_at(self, step):
        return Hit(Breakpoint("before"), "Breakpoint") if self.name(step) in self.breakpoints else None

    def is_open(self, step):
        return step.namespace in self._open

    def stuck_beside(self, step):
        return False

    def would_repeat(self, step):
        return False
