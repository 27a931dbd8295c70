"""Points a finding at the line of a function that has a name in it, and finds what a mistyped name meant."""

import re
from collections.abc import Iterable
from dataclasses import replace
from difflib import get_close_matches

from loopscope.history.history import History
from loopscope.model.channels import START
from loopscope.model.shape import GraphShape, Source
from loopscope.model.steps import Step


def node_source(history: History, step: Step, node: str) -> Source | None:
    shape = history.shape_of(step)
    return shape.parts[node].source if shape and node in shape.parts else None


def own_sources(shape: GraphShape, node: str) -> list[Source]:
    """Of a node, its routers and its tools."""
    part = shape.parts[node]
    sources = [
        part.source,
        *(one.source for one in part.routers),
        *(one.source for one in part.tools.values()),
    ]
    return list(filter(None, sources))


def upward_sources(shape: GraphShape, node: str) -> list[Source]:
    """Of whatever in a node's subgraphs commands the graph that the node is in."""
    inner = (graph for child in shape.children(node) for _, graph in child.walk())
    sources = (source for graph in inner for name in graph.nodes for source in own_sources(graph, name))
    return [source for source in sources if "PARENT" in source.text]


def line_in_node(shape: GraphShape | None, node: str, *patterns: str) -> Source | None:
    """A node's command may come from one of its tools, or from inside its subgraph."""
    if shape is None or node not in shape.parts:
        return None
    sources = [one for one in (*own_sources(shape, node), *upward_sources(shape, node)) if not one.in_library]
    fitting = (
        at_line(one, pattern) for pattern in patterns for one in sources if re.search(pattern, one.text)
    )
    return next(fitting, shape.parts[node].source)


def quoted(name: str) -> str:
    """A pattern for the name as a text in code."""
    return rf"""["']{re.escape(name)}["']"""


def read_of(key: str) -> str:
    """A pattern for code that takes a key from the state."""
    return rf"\w\[{quoted(key)}\]|\.get\({quoted(key)}|\.{re.escape(key)}\b"


def at_line(source: Source | None, *patterns: str) -> Source | None:
    """The source, moved to the first line that fits, trying each pattern in turn."""
    for pattern in patterns if source else ():
        assert source
        if found := re.search(pattern, source.text):
            return replace(source, line=source.line + source.text.count("\n", 0, found.start()))
    return source


def nearest(name: str, known: Iterable[str]) -> str | None:
    by_lower = {one.lower(): one for one in known}
    close = get_close_matches(name.strip().lower(), by_lower, 1, 0.6)
    return by_lower[close[0]] if close else None


def name_of(node: str) -> str:
    return "the start" if node == START else node
