import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from support import awkward
from support.loaded import shape_of

import loopscope
from loopscope.diagram.formats import FORMATS
from loopscope.diagram.pictures import render
from loopscope.diagram.topology import topology
from loopscope.files.paths import EXAMPLES


def written(ending, graph, **options):
    return FORMATS[ending](topology(shape_of(graph), **options), None)


def texts(svg):
    return [
        node.text.replace("\xa0", " ").strip() for node in ElementTree.fromstring(svg).findall(".//{*}text")
    ]


def test_names_draw_as_typed_in_svg_and_dot():
    for svg in (written("svg", awkward.build()), render(written("dot", awkward.build()).decode(), "svg")):
        assert set(texts(svg)) == {"start", "<i>&\\", *awkward.NAMES}


def test_names_draw_as_typed_in_pdf():
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext")
    pdf = written("pdf", awkward.build())
    text = subprocess.run(["pdftotext", "-", "-"], input=pdf, capture_output=True, check=True).stdout.decode()
    assert all(name in text for name in awkward.NAMES if name.isascii())


def test_names_draw_as_typed_in_ascii_and_the_boxes_line_up():
    lines = written("txt", awkward.build()).decode().splitlines()
    boxed = [line for line in lines if line.startswith("|")]
    assert {line.strip("| ") for line in boxed} == {"start", *awkward.NAMES}
    assert len({len(line) + 3 * ("日本語" in line) for line in boxed}) == 1


def test_ascii_shows_the_edge_back_and_tells_conditional_edges_from_fixed():
    text = written("txt", loopscope.build(loopscope.LoopSpec())).decode()
    assert "agent ..> tools  (conditional)" in text
    assert "tools --> agent  (fixed)" in text
    assert "|<" in text


def test_png_is_a_picture():
    assert written("png", awkward.build()).startswith(b"\x89PNG")


def test_a_subgraph_is_drawn_only_when_expanded():
    graph = loopscope.load(f"{EXAMPLES}:research")
    assert "condense" not in texts(written("svg", graph))
    assert "condense" in texts(written("svg", graph, expanded={"study"}))


def test_a_router_with_no_path_map_is_unknown_until_a_run_shows_where_it_goes():
    shape = shape_of(loopscope.load(f"{EXAMPLES}:fault_routing"))
    edges = topology(shape, {"": [("read", "triage")]}).edges
    assert {(e.target, e.kind) for e in edges if e.source == "read"} == {
        ("__end__", "unknown"),
        ("triage", "observed"),
    }


def test_missing_graphviz_libraries_give_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    with pytest.raises(loopscope.LoopscopeError, match="apt-get install libglib"):
        written("svg", awkward.build())
    assert written("mmd", awkward.build()).startswith(b"flowchart")
