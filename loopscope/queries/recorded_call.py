"""What a runtime must be told of a recorded model call, to find its model and call it again."""

from loopscope.drivers.driver import LoadedGraph
from loopscope.history.history import History
from loopscope.model.commands import RecordedCall
from loopscope.model.namespaces import Namespace
from loopscope.model.spans import ModelSpan


def recorded_call(history: History, call: ModelSpan, graph: LoadedGraph) -> RecordedCall:
    """The call must have been recorded with its request."""
    assert call.request
    journal, same = history.journal, (call.task, call.request, call.tools)
    calls = journal.of(call.checkpoint_id, ModelSpan)
    earlier = sum((one.task, one.request, one.tools) == same and one.started < call.started for one in calls)
    items = journal.item(call.request), None if call.tools is None else journal.item(call.tools)
    return RecordedCall(graph.number, _nodes_around(history, call), call.task, earlier, call.name, *items)


def _nodes_around(history: History, call: ModelSpan) -> list[tuple[int, str]]:
    path, nodes = Namespace(call.task).path or (call.node,), []
    for step in history.enclosing(history.step(call.checkpoint_id)):
        if shape := history.shape_of(step):
            nodes.append((shape.number, path[min(len(step.path), len(path) - 1)]))
    return nodes
