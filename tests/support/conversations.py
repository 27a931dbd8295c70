"""Runs a graph for some turns, and gives what was recorded of them."""

from loopscope import Debugger


def talked(graph, *inputs, config=None):
    """The debugger after its last turn. `graph` is a compiled graph, or a debugger that has one."""
    debugger = graph if isinstance(graph, Debugger) else Debugger(graph)
    for turn, input in enumerate(inputs):
        debugger.send(input) if turn else debugger.start(input, config)
        debugger.run()
    return debugger


def history_of(debugger):
    return debugger._run.history


def spans_of(debugger, kind):
    return [span for _, span in sorted(history_of(debugger).journal.spans.items()) if span.kind == kind]


def failure_of(debugger):
    history = history_of(debugger)
    return history.journal.last_failure(history.head().id)


def levels(debugger):
    return [(finding.code, finding.level) for finding in debugger.findings()]
