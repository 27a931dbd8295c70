"""A tab's two builders. Each starts with the design that it had last, in any tab."""

from functools import partial

from loopscope.builder.builder import Builder
from loopscope.builder.draft import LOOP, NodeSelected
from loopscope.builder.forms.form import BLANK
from loopscope.builder.history_file import keep_move, read_versions
from loopscope.builder.versions import Version, Versions, version_of
from loopscope.designs.designs import Design, references, to_graph
from loopscope.designs.graph.presets import extended
from loopscope.designs.spec import LoopSpec
from loopscope.files.data import designs_folder
from loopscope.model.errors import LoopscopeError


class Builders:
    def __init__(self) -> None:
        self.loop = _kept_editor("loop", LoopSpec())
        self.graph = _kept_editor("graph", to_graph(BLANK))

    def of(self, design: Design) -> Builder:
        return self.loop if isinstance(design, LoopSpec) else self.graph

    def extend(self) -> None:
        """Make the loop the only node of a new graph."""
        assert isinstance(self.loop.design, LoopSpec)
        name = (graph := extended(self.loop.design)).nodes[0].name
        self.graph.open(graph, {name: self.loop.versions.current.aside.get(LOOP, {})})
        self.graph.versions.select(NodeSelected(name))  # so that its options stay in view


def _kept_editor(kind: str, blank: Design) -> Builder:
    file, first = designs_folder() / f"{kind}-builder.jsonl", version_of(blank)
    versions, notice = Versions(first), ""
    try:
        versions = read_versions(file, first)
        _check_folder(versions.current, first.folder)
    except LoopscopeError as error:
        notice = str(error)
        versions.move_to(first)
    return Builder(versions, partial(keep_move, file), notice)


def _check_folder(latest: Version, here: str) -> None:
    """Building it here would import files of the same names, which the user has not chosen."""
    if references(latest.design()) and latest.folder != here:
        raise LoopscopeError(
            f"Your last design is not open, because it imports files from {latest.folder}. "
            "Start Loopscope there, or choose Undo to open it with the files here."
        )
