"""Findings about what a node wrote to the state."""

from collections import defaultdict
from collections.abc import Iterator

from loopscope.analysis.finding import Finding, Kind
from loopscope.history.thread import History
from loopscope.records.journal import Failure
from loopscope.records.steps import Step

KINDS = {
    "conflicting_writes": Kind(
        "Give the key a reducer, such as Annotated[list, operator.add], or let only one node write it."
    ),
}


def conflicting_writes(history: History, step: Step, failure: Failure) -> Iterator[Finding]:
    shape = history.shape_of(step)
    if failure.kind == "InvalidUpdateError" and shape:
        writers = defaultdict(list)
        for task in history.tasks(step):
            for key in task.keys:
                writers[key].append(task.node)
        for key, nodes in writers.items():
            if len(nodes) > 1 and key in shape.keys_of_kind("last"):
                text = (
                    f"{' and '.join(nodes)} wrote {key!r} in the same step, "
                    "and it has no reducer to combine them."
                )
                yield Finding("conflicting_writes", text, node=", ".join(dict.fromkeys(nodes)))


FAILURE_CHECKS = (conflicting_writes,)
