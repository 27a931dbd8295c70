"""The export formats, by file ending."""

from collections.abc import Callable
from dataclasses import dataclass

from loopscope.diagram.dot import to_dot
from loopscope.diagram.mermaid import to_mermaid
from loopscope.diagram.pictures import render
from loopscope.diagram.text import to_text
from loopscope.diagram.topology import Topology
from loopscope.diagram.trail import Trail


@dataclass(frozen=True)
class Format:
    title: str
    media_type: str
    write: Callable[[Topology, Trail | None], bytes]


def _picture(format: str) -> Callable[[Topology, Trail | None], bytes]:
    return lambda drawn, trail: render(to_dot(drawn, trail), format)


FORMATS = {
    "svg": Format("SVG", "image/svg+xml", _picture("svg")),
    "png": Format("PNG", "image/png", _picture("png")),
    "pdf": Format("PDF", "application/pdf", _picture("pdf")),
    "dot": Format("DOT", "text/vnd.graphviz", lambda drawn, trail: to_dot(drawn, trail).encode()),
    "mmd": Format("Mermaid", "text/plain", lambda drawn, _: to_mermaid(drawn).encode()),
    "txt": Format("ASCII", "text/plain", lambda drawn, _: to_text(drawn).encode()),
}
