"""Records a debugger's run in a file, and replays that on a graph."""

import inspect
import operator
from typing import Annotated, Any

from langgraph.graph import START, MessagesState, StateGraph
from support.outside_graphs import EFFECTS

from loopscope import Debugger
from loopscope.recordings import reader, writer
from loopscope.recordings.recording import record
from loopscope.recordings.replay import playing
from loopscope.recordings.update import updated


def finish(debugger, input, config=None, context=None, answers=()):
    stop, answers = debugger.start(input, config, context), list(answers)
    while stop.reason not in ("finished", "error") and (answers or stop.reason != "interrupt"):
        stop = (
            debugger.answer({stop.interrupts[0].id: answers.pop(0)})
            if stop.reason == "interrupt"
            else debugger.run()
        )
    return stop


def saved(debugger, path):
    run = debugger._run
    writer.save(record(run.history, run.history.root_of(run.here), run.state.info), path)
    return path


def recorded(graph, path, input, **options):
    with Debugger(graph) as debugger:
        finish(debugger, input, **options)
        return saved(debugger, path)


def difference(path, graph, live_tools=False):
    """`graph` is a compiled graph, or a debugger that has one."""
    debugger = graph if isinstance(graph, Debugger) else Debugger(graph)
    with playing(reader.load(path), debugger._graph, live_tools=live_tools) as player:
        return player.first_difference()


def update(path, graph):
    """Gives what was said, and the new recording."""
    said = []
    with playing(reader.load(path), Debugger(graph)._graph, live_tools=False) as player:
        writer.save(updated(player, said.append)[0], path)
    return said, reader.load(path)


class State(MessagesState):
    out: Annotated[list, operator.add]
    x: Any


def chain(**nodes):
    """A graph of these nodes, one after another."""
    return StateGraph(State).add_sequence(list(nodes.items())).add_edge(START, next(iter(nodes))).compile()


def giving(work):
    """A graph whose one node stores what a function gives, which may be a coroutine's."""

    async def in_a_coroutine(state):
        return {"x": await work()}

    return chain(work=in_a_coroutine if inspect.iscoroutinefunction(work) else lambda state: {"x": work()})


def without_effects(path, graph, **options):
    """The first difference. Nothing real has run."""
    EFFECTS.clear()
    found = difference(path, graph, **options)
    assert EFFECTS == []
    return found


def changing(path, before, after=None):
    """The difference between two functions of a node."""
    return without_effects(recorded(giving(before), path, {"messages": []}), giving(after or before))
