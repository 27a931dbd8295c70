"""The export formats, by file ending."""

from collections.abc import Callable

from loopscope.diagram.dot import to_dot
from loopscope.diagram.mermaid import to_mermaid
from loopscope.diagram.pictures import render
from loopscope.diagram.text import to_text
from loopscope.diagram.topology import Topology
from loopscope.diagram.trail import Trail

Writer = Callable[[Topology, Trail | None], bytes]


def _picture(format: str) -> Writer:
    return lambda drawn, trail: render(to_dot(drawn, trail), format)


FORMATS: dict[str, Writer] = {
    "svg": _picture("svg"),
    "png": _picture("png"),
    "pdf": _picture("pdf"),
    "dot": lambda drawn, trail: to_dot(drawn, trail).encode(),
    "mmd": lambda drawn, _: to_mermaid(drawn).encode(),
    "txt": lambda drawn, _: to_text(drawn).encode(),
}
