"""Carries out the host's commands. The same code serves in a worker and in the host's own process."""

import itertools
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from loopscope.model import commands
from loopscope.model.commands import Command, StepRef
from loopscope.model.events import RuntimeEvent
from loopscope.model.listener import Listener
from loopscope.runtime.debugpy_server import admit_editor
from loopscope.runtime.expressions import holds, shown_value
from loopscope.runtime.forks.forks import ForkPlanner, HoldingBack
from loopscope.runtime.instruments.stacks import stacks_of
from loopscope.runtime.loader.designs import build_design
from loopscope.runtime.loader.graphs import LiveGraph, load_graph
from loopscope.runtime.loader.stores import contents_of
from loopscope.runtime.loader.user_code import user_code
from loopscope.runtime.memory import Memories
from loopscope.runtime.outside.readings import PROCESS
from loopscope.runtime.outside.unrecordable import refusing_on_this_thread
from loopscope.runtime.rebuild.steps import StepRebuilder
from loopscope.runtime.saver import HostSaver
from loopscope.runtime.shapes.reader import tools_of
from loopscope.runtime.shapes.schemas import read_schemas
from loopscope.runtime.state import StateReader
from loopscope.runtime.stream.stream import HeldStream, open_streams
from loopscope.runtime.trials.samples import describe_model, sample
from loopscope.runtime.trials.uses import note_uses
from loopscope.values.objects import built, is_data_type


class Runtime:
    """Owns the graphs that were loaded into it, and what their runs hold in memory."""

    def __init__(self, report: Callable[[RuntimeEvent], None]) -> None:
        self.graphs: dict[int, LiveGraph] = {}
        self._numbers = itertools.count()
        self._memories = Memories(report)
        self._importing: Callable[[], AbstractContextManager[None]] = nullcontext

    def signal(self, signal: commands.Signal) -> None:
        """This never waits, and sends nothing. A signal for a stream that has ended has no effect."""
        if (stream := open_streams.get(signal.stream)) is None:
            return
        match signal:
            case commands.Decide(latch=latch, opened=opened):
                note_uses()  # the last node may have been the first to import a model
                stream.decide(latch, opened=opened)
            case commands.WindDown():
                stream.wind_down()
            case commands.Abandon(cancel=cancel):
                stream.abandon() if cancel else stream.let_nothing_start()

    def carry_out(self, command: Command, host: Listener) -> Any:
        match command:
            case commands.UseGraph(compiled):
                return self._keep(LiveGraph(compiled))
            case commands.LoadGraph():
                with self._importing():
                    return self._keep(load_graph(command, self._memories))
            case commands.BuildDesign():
                with self._importing():
                    return self._keep(build_design(command, self._memories))
            case commands.ImportAsRecorded(surroundings, offline):
                self._importing = refusing_on_this_thread if offline else nullcontext
                return PROCESS.import_as_in(surroundings)
            case commands.ReadSchemas(graph):
                with user_code("Reading the graph's schemas"):
                    return read_schemas(self.graphs[graph].compiled)
            case commands.ListArguments(graph):
                compiled = self.graphs[graph].compiled
                tools = (tool for node in compiled.nodes for tool in tools_of(compiled, node).values())
                return {tool.name: list(tool.args) for tool in tools}
            case commands.CheckSettings(config, context):
                unbuilt: list[str] = []
                for part in (config, context):
                    built(part, unbuilt.append)
                return tuple(dict.fromkeys(unbuilt))
            case commands.CheckClasses(classes):
                return [f"{module}.{name}" for module, name in classes if not is_data_type(module, name)]
            case commands.CloseGraph(graph):
                with user_code("Closing what the factory opened"):
                    return self.graphs[graph].resources.close()
            case commands.OpenStream(graph=graph):
                note_uses()
                return HeldStream(command, self.graphs[graph], self._memories, host).open()
            case commands.ReadValues(step):
                return self._values(step, host)
            case commands.ComputeChannels(step, keys):
                return self._reader(step, host).blobs(step, keys)
            case commands.TryCondition(step, condition, evaluator):
                return holds(condition, self._values(step, host), evaluator)
            case commands.ShowValue(step, expression, evaluator):
                return shown_value(expression, self._values(step, host), evaluator)
            case commands.FindModel(call):
                return describe_model(call, self.graphs[call.graph])
            case commands.SampleModel(call):
                return sample(command, self.graphs[call.graph])
            case commands.ListStore(graph, skip):
                with user_code("Reading the store"):
                    return contents_of(self.graphs[graph].compiled.store, skip)
            case commands.FindStacks(task, tool):
                return stacks_of(task, tool)
            case commands.AdmitEditor():
                return admit_editor()
            case commands.PlanFork(step):
                held_back = HoldingBack(host)
                return ForkPlanner(command, self._reader(step, held_back), held_back).plan(self._memories)
            case commands.RebuildStep(step):
                live = self.graphs[step.graph]
                return StepRebuilder(command, live.compiled, live.shape, host).rebuild()
            case commands.TakeMemory(names):
                return self._memories.take(names)
            case commands.GiveUntracked(thread_id, contents):
                return self._memories.give_untracked(thread_id, contents)

    def _keep(self, graph: LiveGraph) -> commands.Loaded:
        self.graphs[number := next(self._numbers)] = graph
        return commands.Loaded(number, graph.shape.family, graph.from_factory, graph.notes)

    def _reader(self, step: StepRef, host: Listener) -> StateReader:
        root = self.graphs[step.graph]
        saver = HostSaver(host, root.compiled)
        if step.shape is None:
            return StateReader(saver, None, None)
        return StateReader(saver, root.graphs[step.shape], root.shape.family[step.shape])

    def _values(self, step: StepRef, host: Listener) -> Any:
        untracked = self._memories.untracked(step.address.thread_id, step.address.checkpoint_id)
        return self._reader(step, host).values(step, untracked)
