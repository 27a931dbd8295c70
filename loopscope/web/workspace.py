"""What one browser tab has chosen, and the run that follows from it."""

import uuid
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from loopscope.builder.builder import Builder
from loopscope.builder.builders import Builders
from loopscope.builder.changes import (
    design_of_run,
    input_that_stays,
    moved_breakpoint,
    only_reaches_otherwise,
)
from loopscope.builder.edits import Edit
from loopscope.designs.designs import Design, default_input, risks, with_question_of
from loopscope.designs.graph.problem import Problem, problems_in
from loopscope.designs.support import supported
from loopscope.model.errors import LoopscopeError
from loopscope.sessions.attached import AttachedSession
from loopscope.sessions.recorded import RecordedSession
from loopscope.sessions.registry import NoSuchRun, Registry
from loopscope.sessions.results import result_of
from loopscope.sessions.second_run import SecondRun
from loopscope.sessions.session import Preferences, Session
from loopscope.targets.inputs import as_typed, context_warning, parse_input
from loopscope.targets.target import Target
from loopscope.web.choices import BUILDER, BUILDERS, GRAPH_BUILDER, PROGRAM, RECORDING, Choices, builder_of
from loopscope.web.runs.places import Places
from loopscope.web.runs.protocol import Opener
from loopscope.web.turns import Turns

_MISSING_RUN = (
    "This is a new run. The one in the page's address is not in this database: "
    "it was deleted, never stepped, or made on another machine."
)
_Result = TypeVar("_Result")

open_workspaces: "WeakValueDictionary[str, Workspace]" = WeakValueDictionary()


@dataclass
class Workspace:
    """Owns one tab's choices: the graph or design, its input and settings, and the session that it shows."""

    registry: Registry
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    choices: Choices = field(default_factory=Choices)
    choice: str = BUILDER
    builders: Builders = field(default_factory=Builders)
    offered: Design | None = None  # from a link or file, and waiting for the user's consent
    input: Any = None
    config: dict[str, Any] = field(default_factory=dict)
    context: Any = None
    preferences: Preferences = field(default_factory=Preferences)
    target: Target | None = None
    session: Session | None = None
    opened: int = 0  # counts the sessions that the page, not the component, has opened
    at: int | None = None  # the span at which the last of those is to be shown
    find: str = ""  # the text to look for in it
    changes: int = 0  # counts the changes of a design
    forms: int = 0  # part of each widget's key, so that choosing another graph resets them
    stale: bool = True
    missing_run: bool = False  # the run that was asked for is gone, and the next one must say so
    problem: str | None = None  # why there is no run
    design_problems: list[Problem] = field(default_factory=list)  # its causes, where they are in the design
    warnings: list[str] = field(default_factory=list)  # shown once
    left_runs: dict[str, str] = field(default_factory=dict)  # a design's JSON -> its stepped run, for Undo
    places: Places = field(default_factory=Places)
    opener: Opener | None = None  # the dialog that is open on Runs
    last_action: object = None  # the number of the last click on Runs
    input_is_folded: bool = False
    second_run: SecondRun | None = None  # the run that Compare last made, or that was selected for it
    run_before_edits: str | None = None  # the last stepped run that an edit replaced, for Compare
    sidebar_is_behind: bool = False  # the component has gone to a run of another kind
    found_no_graph: bool = False  # the program had none yet, when the page last looked
    turns: Turns = field(default_factory=Turns)
    drawn: object = None  # what Streamlit shows that depends on the design, if that is known

    def __post_init__(self) -> None:
        open_workspaces[self.id] = self

    @property
    def is_reading(self) -> bool:
        """Another program's thread is open."""
        return self.session is not None and self.session.history.database.read_only

    @property
    def has_begun(self) -> bool:
        return self.session is not None and self.session.info.stepped

    @property
    def editor(self) -> Builder:
        return self.builders.graph if self.choice == GRAPH_BUILDER else self.builders.loop

    @property
    def is_building(self) -> bool:
        """The page shows a builder's design, compiled or not."""
        return self.choice in BUILDERS and (self.session is None or self.session.design is not None)

    @property
    def is_editing(self) -> bool:
        """The diagram shows the graph builder's design."""
        return self.is_building and self.choice == GRAPH_BUILDER

    def attempt(self, action: Callable[[], _Result]) -> _Result | None:
        try:
            return action()
        except LoopscopeError as error:
            self.warnings.append(str(error))
            return None

    # Choosing

    def choose(self, choice: str) -> None:
        self.choice, self.target, self.input, self.config, self.context = choice, None, None, {}, None
        self.preferences = Preferences(stream_tokens=self.preferences.stream_tokens)
        self.stale, self.input_is_folded = True, False
        self.forms += 1

    def _catch_up(self) -> None:
        """The run may have been closed while the page was away. Opened again, it brings its own design."""
        if self.session and not self.stale:
            self.refresh()

    def _goes_on_with(self, design: Design, before: Design) -> bool:
        """Give the open run this design, if it can take the change."""
        session = self.session
        if self.stale or not (session and session.design and session.info.stepped):
            return False
        has_failed = session.driven.state.stop.reason == "error"
        if not only_reaches_otherwise(before, design, has_failed=has_failed):
            return False
        self._apply(session, lambda: session.use_design(design), "The change applies from here on.")
        return True

    def _apply(self, session: Session, send: Callable[[], Future[None]], done: str) -> None:
        """The page waits for a change, unless that has to wait for a step that is running."""
        was_moving = session.is_moving  # asked first, because the change itself makes the run busy
        change = send()

        def report(_: object) -> None:
            kept = f"The run is kept. {done} {session.handover}".strip()
            session.notice = result_of(change.result).get("error") or kept

        change.add_done_callback(report)
        if not was_moving:
            change.exception()

    def edit(self, edit: Edit) -> str:
        """Gives the field that is to be filled in next. Another design gets a new run."""
        self._catch_up()
        editor = self.editor
        before, left = editor.design, editor.versions.current.text
        focus = editor.apply(edit)
        after, reached = editor.design, editor.versions.current.text
        if reached == left and edit.do != "build":
            return focus
        self.changes += 1
        if edit.do != "build" and self._goes_on_with(supported(after), supported(before)):
            return focus
        self._leave_run(left)
        points = (moved_breakpoint(point, before, after) for point in self.preferences.breakpoints)
        self.preferences = replace(self.preferences, breakpoints=tuple(points))
        self.target, self.input, self.stale = None, input_that_stays(self.input, before, after), True
        self.config, self.context, self.second_run = {}, None, None
        if edit.do in ("undo", "redo") and reached in self.left_runs:
            with suppress(LoopscopeError):  # it was deleted
                self.open_run(self.left_runs.pop(reached))
        return focus

    def _leave_run(self, design_text: str) -> None:
        if self.session and self.session.design and self.session.info.stepped and not self.stale:
            self.left_runs[design_text] = self.run_before_edits = self.session.info.thread_id

    def extend(self) -> None:
        if self.choice == BUILDER:  # else it is a second click, before the button had gone
            self.builders.extend()
            self._use(self.builders.graph)

    def shared_design(self) -> tuple[Design, str]:
        """The design as it runs, for a file or for code, and why it lacks the run's input if it does."""
        design = supported(self.editor.design)
        try:
            with_question_of(design, self.input or default_input(design))
        except LoopscopeError as error:
            return design, str(error)
        return design, ""

    def receive(self, design: Design) -> None:
        """A design from a link or an upload."""
        if risks(design):
            self.offered = design
        else:
            self.replace(design)

    def replace(self, design: Design) -> None:
        editor = self.builders.of(design)
        if editor is self.editor:
            self._leave_run(editor.versions.current.text)
        editor.open(design)
        self._use(editor)

    def _use(self, editor: Builder) -> None:
        self.choose(builder_of(editor.design))
        self.offered, self.second_run, self.changes = None, None, self.changes + 1

    def start(self, read_input: Callable[[Target], Any], config: dict[str, Any], context: Any) -> None:
        target = self.load_for(config, context)
        try:
            input = read_input(target)
            session = self.registry.start(target, self.preferences, input, config, context)
        finally:
            for one in filter(None, (self.target, target)):
                one.release(self.id)  # closes what a factory opened for a target that no run uses
        self.target, self.input, self.config, self.context = target, input, config, context
        self.show(session)
        self.input_is_folded = not context_warning(target.schemas, session.info.context)

    def use_settings(self, config: dict[str, Any], context: Any) -> None:
        """In the open run, from its next step."""
        if session := self.session:
            done = "Its next steps get this context and config."
            self._apply(session, lambda: session.use_settings(config, context), done)
            self.config, self.context = config, context

    # The run

    def load(self) -> Target:
        if self.target is None and self.choice in BUILDERS:
            self.target = self.registry.loader.design(supported(self.editor.design))
        elif self.target is None:
            self.target = self.registry.loader.target(
                self.choices[self.choice].reference, self.config, self.context
            )
        self.target = self.registry.loader.current(self.target, self.config, self.context)
        return self.target

    def load_for(self, config: dict[str, Any], context: Any) -> Target:
        """A factory may build another graph for other settings. If that fails, nothing has changed."""
        if self.target and self.target.graph.from_factory:
            return self.registry.loader.again(self.target, config, context)
        if self.target is None and self.choice not in BUILDERS:
            return self.registry.loader.target(self.choices[self.choice].reference, config, context)
        return self.load()

    def refresh(self) -> None:
        """Make the run match the choices. Starting one runs none of the user's code."""
        session = self.session
        if session and session.target and not self.stale:
            self.target = session.target  # its code may have been reloaded
        if session and not self.stale and self.registry.viewers_of(session.id) is None:
            try:
                self.show(self._reopened(session))
            except NoSuchRun:
                self.stale = self.missing_run = True
            except LoopscopeError as error:
                self.warnings.append(str(error))
                self.stale = True
        if self.choice == RECORDING and self.stale:  # it was deleted
            self.choose(BUILDER)
        if self.choice == PROGRAM:
            self._follow_program()
        elif self.stale or self.session is None:
            try:
                target = self.load()
                new = self.registry.start(
                    target, self.preferences, self._input(target), self.config, self.context
                )
                if self.missing_run:
                    new.notice, self.missing_run = f"{_MISSING_RUN} {new.notice}".strip(), False
                self.show(new)
            except LoopscopeError as error:
                self.session, self.problem, self.stale = None, str(error), False
                self.design_problems = problems_in(error)
                self.registry.hold(self.id, None)

    def _follow_program(self) -> None:
        """If nothing is shown yet: its first listed run, or else a graph that waits for one."""
        if self.stale:
            self.session, self.problem, self.stale, self.missing_run = None, None, False, False
            self.registry.hold(self.id, None)
        if (program := self.registry.program) is None or self.session:
            return
        self.found_no_graph = not program.catalog.graphs()  # asked first, since one may come at any moment

        def show_the_first() -> None:
            if run := program.catalog.first_to_show():
                self.open_run(run.history.thread_id)

        self.attempt(show_the_first)

    def open_run(self, thread_id: str) -> None:
        self.show(self.registry.open(thread_id, self.preferences))

    def _reopened(self, session: Session) -> Session:
        if session.history.database.read_only:
            return self.registry.inspect(session.history.database, session.info.thread_id, self.preferences)
        return self.registry.open(session.info.thread_id, self.preferences)

    def _input(self, target: Target) -> Any:
        if target.design:
            defaults = default_input(target.design)
            return {key: (self.input or {}).get(key, value) for key, value in defaults.items()}
        example = self.choices[self.choice].example()
        return parse_input(target, example) if self.input is None and example else self.input

    def show(self, session: Session, *, by_component: bool = False) -> None:
        target, choice = session.target, self.choice
        if isinstance(session, AttachedSession):
            self.choice, self.target, self.second_run = PROGRAM, None, None
            self.forms += 1
        elif isinstance(session, RecordedSession):
            self.choice, self.target, self.second_run = RECORDING, None, None
            self.forms += 1
        elif self.choice in (PROGRAM, RECORDING) and not target:
            self.choice = BUILDER
            self.forms += 1
        elif target and target.design:
            self._show_design(target.design, session)
        elif target and target is not self.target:  # a stored run brings its own graph
            self.choice = self.choices.name_of(target)
            self.second_run = None
            self.config, self.context = as_typed(session.info.config, session.info.context)
            self.target, self.input = target, session.first_input()
            self.forms += 1
        elif by_component:
            self.input = session.first_input()
        if session.run:
            self.preferences = session.preferences
        self.session, self.problem, self.stale = session, None, False
        self.design_problems = []
        self.at, self.find = None, ""
        if not by_component:
            self.opened += 1
            self.input_is_folded = session.info.stepped and not session.info.losses
        self.sidebar_is_behind = by_component and self.choice != choice
        self.registry.hold(self.id, session)

    def _show_design(self, design: Design, session: Session) -> None:
        """A stored run brings its design, and a run that was restarted with another question brings that."""
        editor, choice = self.builders.of(design), builder_of(design)
        if session.target is not self.target:
            self.target, self.second_run, self.config, self.context = session.target, None, {}, None
        self.input = session.first_input()
        if (shown := design_of_run(editor.design, design, self.input)) is not editor.design:
            editor.open(shown)
        self.forms += self.choice != choice
        self.choice = choice
