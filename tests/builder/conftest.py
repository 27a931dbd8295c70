import pytest

from loopscope.builder.arrows import arrows_of
from loopscope.builder.builder import Builder
from loopscope.builder.edits import EDIT
from loopscope.builder.forms.form import BLANK
from loopscope.builder.versions import Versions, version_of
from loopscope.builder.view import view_of
from loopscope.designs.designs import changed_options, to_design, to_graph
from loopscope.designs.graph.presets import extended
from loopscope.designs.graph.problems import loop_problems, problems_of
from loopscope.designs.spec import LoopSpec

ENDS = {"start": "__start__", "end": "__end__"}


def part_of(text):
    """A node as "a", or an arrow as "a>b"."""
    names = [ENDS.get(name, name) for name in text.split(">")]
    return dict(zip(["node"] if len(names) == 1 else ["source", "target"], names))


class Drawer:
    """Edits a design with the requests that the page sends."""

    def __init__(self, design=None):
        self.editor = Builder(Versions(version_of(to_graph(BLANK) if design is None else to_design(design))))

    def do(self, what, **fields):
        return self.editor.apply(EDIT.validate_python({"do": what, **fields}))

    def select(self, text):
        self.do("select", part=text and part_of(text))

    def add(self, type, into=None):
        self.do("add", type=type, into=into and part_of(into))

    def connect(self, text, how=""):
        return self.do("connect", **part_of(text), how=how)

    def delete(self, text):
        self.select(text)
        self.do("delete")

    def controls(self, items=None):
        for item in self.view["form"]["items"] if items is None else items:
            yield item
            yield from self.controls(item["items"])

    def control(self, label):
        return next(one for one in self.controls() if one["label"] == label and not one["items"])

    def set(self, label, value=None):
        return self.do("set", field=self.control(label)["id"], value=value)

    @property
    def view(self):
        design = self.editor.design
        return view_of(
            self.editor, (loop_problems if isinstance(design, LoopSpec) else problems_of)(design), None
        )

    @property
    def json(self):
        return changed_options(self.editor.design)

    @property
    def arrows(self):
        return {">".join(name.strip("_") for name in one.ends) for one in arrows_of(self.editor.design)}


@pytest.fixture
def drawer():
    """Makes one of set nodes, from fixed edges as "a>b" and other edges as their JSON."""

    def drawer(*edges, nodes="", **more):
        listed = [dict(zip(["from", "to"], part_of(e).values())) if isinstance(e, str) else e for e in edges]
        design = {"nodes": [{"name": name, "type": "set"} for name in nodes], "edges": listed, **more}
        return Drawer({"kind": "graph", **design} if edges or nodes or more else None)

    return drawer


@pytest.fixture(params=["loop builder", "agent node"])
def loop_form(request):
    """Shows the form of a loop with these options, in each place that has one. `loop` gives the options."""

    def loop_form(**loop):
        if request.param == "loop builder":
            drawn = Drawer(loop)
            drawn.loop = lambda: drawn.editor.design
            return drawn
        drawn = Drawer(changed_options(extended(LoopSpec(**loop))))
        drawn.select("agent")
        drawn.loop = lambda: drawn.editor.design.nodes[0].loop
        return drawn

    return loop_form
