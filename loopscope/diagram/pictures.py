"""Renders DOT with the Graphviz that is bundled in pygraphviz."""

import threading

from loopscope.model.errors import LoopscopeError

_graphviz = threading.Lock()  # the C library has global state


def render(dot: str, format: str) -> bytes:
    try:
        import pygraphviz
    except (ImportError, OSError) as error:
        raise LoopscopeError(
            f"Graphviz cannot be loaded: {error}. It needs glib, X11 and a font from the system. On "
            "Debian or Ubuntu: apt-get install libglib2.0-0 libx11-6 libxext6 libxrender1 libexpat1 "
            "fonts-dejavu-core. Mermaid, DOT and ASCII export work without it."
        ) from None
    with _graphviz:
        graph = pygraphviz.AGraph(string=dot)
        try:
            if format == "png":
                # Twice screen resolution, scaled down where Cairo's largest bitmap would be exceeded.
                graph.graph_attr.update(dpi="192", size="80,80")
            return bytes(graph.draw(format=format, prog="dot"))
        finally:
            graph.close()
