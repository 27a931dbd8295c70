"""One tab's design in one builder, with its selection and its versions."""

from collections.abc import Callable
from dataclasses import replace

from loopscope.builder import edges, edits, nodes
from loopscope.builder.draft import Aside, Draft, EdgeSelected, LoopDraft, NodeSelected, Selection
from loopscope.builder.forms.form import form_of
from loopscope.builder.versions import Move, Version, Versions, version_of
from loopscope.designs.designs import Design, check_typed
from loopscope.designs.graph.spec import chooser_names
from loopscope.designs.spec import LoopSpec
from loopscope.model.errors import LoopscopeError


class Builder:
    """An edit that is refused raises, and changes nothing. `keep` is told of each move to another design."""

    def __init__(
        self, versions: Versions, keep: Callable[[Version, Move], object] = lambda *_: None, notice: str = ""
    ) -> None:
        self.versions, self._keep = versions, keep
        self.notice = notice  # why the last design is not open, or why this one is not kept
        self.design = versions.current.design()
        self.revision = 0  # counts all that the page must draw, so that it can tell which view is newer

    @property
    def selected(self) -> Selection:
        return self.versions.current.selected

    def draft(self) -> Draft | LoopDraft:
        aside = self.versions.current.aside
        if isinstance(self.design, LoopSpec):
            return LoopDraft(self.design, aside)
        return Draft(self.design, self.selected, aside)

    def open(self, design: Design, aside: Aside | None = None) -> None:
        """From a link, a file or a run. Undo goes back to the design that it replaces."""
        known = self.versions.find(design)
        self._move_to(design, version_of(design, known.aside if known and not aside else aside), "edit")

    def return_to(self, design: Design) -> bool:
        """For a tab that comes back with a design that it had. Another tab's may stay the latest."""
        if known := self.versions.find(design):
            self.versions.move_to(known)
            self.design, self.revision, self.notice = design, self.revision + 1, ""
        return known is not None

    def apply(self, edit: edits.Edit) -> str:
        """Gives the id of the field that the edit leaves to be filled in, if there is one."""
        if edit.do == "undo" or edit.do == "redo":
            if version := self.versions.next_for(edit.do):
                design = version.design()
                self._move_to(design, replace(version, folder=version_of(design).folder), edit.do)
            return ""
        draft = self.draft()
        if isinstance(edit, edits.Set):
            _set(draft, edit)
        elif isinstance(draft, Draft):
            _change(draft, edit)
        if edit.do != "select":
            design = draft.finished()
            if isinstance(edit, edits.Set | edits.Rename):
                check_typed(self.design, design)
            aside = {owner: things for owner, things in draft.aside.items() if things}
            self._move_to(design, version_of(design, aside), "edit")
        self.versions.select(draft.selected)
        self.revision += 1
        return draft.focus

    def _move_to(self, design: Design, version: Version, move: Move) -> None:
        if not self.versions.move_to(version, move):
            return
        self.design, self.revision, self.notice = design, self.revision + 1, ""
        try:
            self._keep(version, move)
        except LoopscopeError as error:
            self.notice = str(error)


def _set(draft: Draft | LoopDraft, edit: edits.Set) -> None:
    item = form_of(draft).item(edit.field)
    if item is None or item.apply is None or item.disabled:
        raise LoopscopeError("That field is no longer shown, so nothing was changed.")
    draft.focus = item.focus
    item.apply(edit.value)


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
            if arrow and (chooser := chooser_names(draft.design).get(index)) and not arrow.place:
                raise LoopscopeError(f"This edge is part of a router. To delete all of it, delete {chooser}.")
            whole = [one for one in draft.arrows if one.edge == index]
            edges.remove_arrows(draft, draft.between(*arrow.ends) if arrow else whole)
            draft.selected = None
