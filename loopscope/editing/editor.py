"""One tab's graph design, with its selection and its history."""

from collections import deque

from loopscope.designs.designs import check_typed, is_same, to_graph
from loopscope.designs.graph.spec import GraphSpec
from loopscope.editing import edges, edits, nodes
from loopscope.editing.draft import Draft, EdgeSelected, NodeSelected, Selection
from loopscope.editing.forms.form import BLANK, form_of
from loopscope.records.errors import LoopscopeError

_MOST_UNDONE = 500


class Editor:
    """An edit that is refused raises, and changes nothing."""

    def __init__(self, design: GraphSpec | None = None) -> None:
        self.design = design or to_graph(BLANK)
        self.selected: Selection = None
        self.revision = 0  # counts all that the page must draw, so that it can tell which view is newer
        self.past: deque[tuple[GraphSpec, Selection]] = deque(maxlen=_MOST_UNDONE)
        self.future: deque[tuple[GraphSpec, Selection]] = deque()

    def open(self, design: GraphSpec) -> None:
        """From a link, a file or a run. Undo goes back to what was being drawn, if anything was."""
        if not (self.past or self.future) and self.design == to_graph(BLANK):
            self.design = design
        self._replace(design, None)

    def _replace(self, design: GraphSpec, selected: Selection) -> None:
        if not is_same(design, self.design):
            self.past.append((self.design, self.selected))
            self.future.clear()
        self.design, self.selected = design, selected
        self.revision += 1

    def apply(self, edit: edits.Edit) -> str:
        """Gives the id of the field that the edit leaves to be filled in, if there is one."""
        if edit.do in ("undo", "redo"):
            source, other = (self.past, self.future) if edit.do == "undo" else (self.future, self.past)
            if source:
                other.append((self.design, self.selected))
                self.design, self.selected = source.pop()
            self.revision += 1
            return ""
        draft = Draft(self.design, self.selected)
        _change(draft, edit)
        design = self.design if edit.do == "select" else draft.finished()
        if isinstance(edit, edits.Set | edits.Rename):
            check_typed(self.design, design)
        self._replace(design, draft.selected)
        return draft.focus


def _change(draft: Draft, edit: edits.Edit) -> None:
    match edit:
        case edits.Select(part=part):
            draft.selected = _selection(draft, part)
        case edits.Add(after=str(source)):
            draft.check_drawn(source)
            nodes.add_branch(draft, edit.type, source, edit.how)
        case edits.Add(into=edits.NodePart(node=node)):
            draft.check_drawn(node)
            nodes.add_at(draft, edit.type, node)
        case edits.Add(into=edits.ArrowPart(source=source, target=target)):
            nodes.add_into(draft, edit.type, draft.between(source, target))
        case edits.Add():
            nodes.add_alone(draft, edit.type)
        case edits.Connect():
            draft.check_drawn(edit.source, edit.target)
            edges.connect(draft, edit.source, edit.target, edit.how)
        case edits.Redirect():
            draft.check_drawn(edit.to)
            edges.redirect(draft, draft.between(edit.source, edit.target), edit.to)
        case edits.Rename():
            nodes.rename(draft, edit.node, edit.name)
        case edits.Set():
            item = form_of(draft).item(edit.field)
            if item is None or item.apply is None or item.disabled:
                raise LoopscopeError("That field is no longer shown, so nothing was changed.")
            draft.focus = item.focus
            item.apply(edit.value)
        case edits.Plain(do="delete"):
            _delete(draft)


def _selection(draft: Draft, part: edits.Part | None) -> Selection:
    if isinstance(part, edits.ArrowPart):
        return draft.selection_of(draft.between(part.source, part.target)[0])
    if part is None:
        return None
    draft.check_drawn(part.node)
    chooser = draft.chooser(part.node)
    return NodeSelected(part.node) if chooser is None else EdgeSelected(chooser, None)


def _delete(draft: Draft) -> None:
    match draft.selected:
        case NodeSelected(name):
            nodes.remove(draft, name)
        case EdgeSelected(index):
            arrow = draft.selected_arrow()
            whole = [one for one in draft.arrows if one.edge == index]
            edges.remove_arrows(draft, draft.between(*arrow.ends) if arrow else whole)
            draft.selected = None
