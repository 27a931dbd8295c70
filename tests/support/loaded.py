"""Live graphs, in the forms that Loopscope's own parts take."""

from loopscope.drivers.in_process import InProcessDriver, use_graph
from loopscope.drivers.workers import Workers
from loopscope.model.commands import CheckClasses
from loopscope.sources.copies import copy_thread
from loopscope.stores.own.runs import RunInfo
from loopscope.targets.loader import Loader
from loopscope.targets.target import Target


def shape_of(graph):
    return use_graph(graph).shape


def target_of(graph, label="graph"):
    return Target(use_graph(graph), label)


def design_target(design):
    """Of a design that needs no worker."""
    return Loader(Workers()).design(design)


def copy_into(database, history, name="copy"):
    """Copy a thread as the page does, for a graph that is loaded in this process."""
    not_data = lambda classes: InProcessDriver().ask(CheckClasses(classes))  # noqa: E731
    copy_thread(history, database, RunInfo("copy", name, stepped=True), not_data)
