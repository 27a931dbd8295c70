"""Loads the graph that a reference names, as a LangGraph server would."""

import copy
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakSet

from langchain_core.runnables.config import merge_configs
from langgraph.pregel import Pregel

from loopscope.model.commands import LoadGraph
from loopscope.model.errors import LoopscopeError
from loopscope.model.shape import GraphShape, linked
from loopscope.runtime.loader.factories import Setting, is_factory, resolve
from loopscope.runtime.loader.stores import project_store
from loopscope.runtime.loader.user_code import graphs_in, import_module, import_object, user_code
from loopscope.runtime.memory import Memories
from loopscope.runtime.shapes.reader import read_shapes
from loopscope.values.objects import built

_given_a_checkpointer: WeakSet[Pregel] = (
    WeakSet()
)  # not on a LiveGraph, since `load` hands out the bare graph


@dataclass
class LiveGraph:
    """Owns a compiled graph, the graphs inside it, and what its factory opened."""

    compiled: Pregel
    store: str = ""  # the name of the store that it was supplied with
    from_factory: bool = False
    notes: list[str] = field(default_factory=list)
    resources: ExitStack = field(default_factory=ExitStack)

    def __post_init__(self) -> None:
        self.graphs, shapes = read_shapes(self.compiled)  # by the numbers of their shapes
        self.shape: GraphShape = linked(shapes)

    @property
    def forgets(self) -> bool:
        """Outside Loopscope, it would begin each turn empty."""
        return self.compiled.checkpointer is None and self.compiled not in _given_a_checkpointer


def expect_a_checkpointer(graph: Pregel) -> None:
    """A server gives a project's graph one, and a design's code is given one by whoever builds it."""
    _given_a_checkpointer.add(graph)


def load_graph(command: LoadGraph, memories: Memories) -> LiveGraph:
    base, roots = Path(command.base), [Path(root) for root in command.roots]
    where, _, name = command.reference.rpartition(":")
    if where and not name:
        raise LoopscopeError(
            f"Name the graph too, as in {where}:graph. {graphs_in(import_module(where, base))}"
        )
    named = import_object(command.reference, base, roots)
    fresh, notes = project_store(command)
    store, identity = memories.store(command.store, fresh, command.stored), command.identity
    with ExitStack() as resources, user_code(f"Building {command.label}"):
        settings = built(command.config), built(command.context)
        setting = Setting(*settings, store, identity is not None, resources, notes)
        graph = copy.copy(resolve(named, command.label, setting))
        graph.store = graph.store or store  # a server gives every graph one, and projects rely on it
        if identity:
            graph.config = merge_configs({"configurable": identity, "metadata": identity}, graph.config)
        if identity or command.is_listed:
            expect_a_checkpointer(graph)
        loaded = LiveGraph(graph, command.store, is_factory(named), notes)
        loaded.resources = resources.pop_all()
        return loaded
