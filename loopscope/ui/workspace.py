"""What one browser tab has chosen, and the run that follows from it."""

import uuid
from collections.abc import Callable, Collection
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakValueDictionary

from loopscope.designs.designs import Design, default_input, is_same, risks, to_loop, with_question_of
from loopscope.designs.graph.presets import extended
from loopscope.designs.graph.problems import DesignProblems, Problem
from loopscope.designs.graph.spec import GraphSpec
from loopscope.designs.spec import LoopSpec, check_no_secret
from loopscope.designs.support import supported
from loopscope.editing.changes import moved_breakpoint, only_reaches_otherwise
from loopscope.editing.draft import NodeSelected
from loopscope.editing.editor import Editor
from loopscope.editing.edits import Edit
from loopscope.records.errors import LoopscopeError, OptionError
from loopscope.sessions.attached import AttachedSession
from loopscope.sessions.comparing import SecondRun
from loopscope.sessions.recorded import RecordedSession
from loopscope.sessions.registry import NoSuchRun, Registry
from loopscope.sessions.results import result_of
from loopscope.sessions.session import Preferences, Session
from loopscope.stores.database import Database
from loopscope.targets.inputs import as_typed, parse_input
from loopscope.targets.target import Target
from loopscope.ui.choices import BUILDER, GRAPH_BUILDER, PROGRAM, RECORDING, Choices
from loopscope.ui.turns import Turns

_MISSING_RUN = (
    "This is a new run. The one in the page's address is not in this database: "
    "it was deleted, never stepped, or made on another machine."
)
_HOOKS = ("pre_model_hook", "post_model_hook")

open_workspaces: "WeakValueDictionary[str, Workspace]" = WeakValueDictionary()


@dataclass(frozen=True)
class Earlier:
    """What a preset or an opened file replaced."""

    design: LoopSpec
    input: Any
    thread_id: str | None  # of its run, if that was stepped


@dataclass
class Workspace:
    """Owns one tab's choices: the graph or design, its input and settings, and the session that it shows."""

    registry: Registry
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    choices: Choices = field(default_factory=Choices)
    choice: str = BUILDER
    design: LoopSpec = field(default_factory=LoopSpec)  # may hold options that its engine lacks
    editor: Editor = field(default_factory=Editor)  # has the graph builder's design
    offered: Design | None = None  # from a link or file, and waiting for the user's consent
    input: Any = None
    config: dict[str, Any] = field(default_factory=dict)
    context: Any = None
    preferences: Preferences = field(default_factory=Preferences)
    target: Target | None = None
    session: Session | None = None
    opened: int = 0  # counts the sessions that the page, not the component, has opened
    changes: int = 0  # counts the changes of an option that were accepted
    forms: int = 0  # part of each widget's key, so that replacing the design resets them
    stale: bool = True
    missing_run: bool = False  # the run that was asked for is gone, and the next one must say so
    problem: str | None = None  # why there is no run
    faulty_option: str | None = None  # the cause of that problem, if it is one of the design's options
    design_problems: list[Problem] = field(default_factory=list)  # its causes, for a graph design
    earlier: list[Earlier] = field(default_factory=list)  # for Undo
    last_hooks: dict[str, str] = field(default_factory=dict)  # what each hook was before it was switched off
    warnings: list[str] = field(default_factory=list)  # shown once
    refused: dict[str, str] = field(default_factory=dict)  # option -> why what was typed is not used
    _typed: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # each editor's first rows
    database: Database | None = None  # another program's
    second_run: SecondRun | None = None  # the run that Compare last made
    run_before_edits: str | None = None  # the last stepped run that an edit replaced, for Compare
    began_with_a_recording: bool = False  # the server did, so an empty address opens that
    sidebar_is_behind: bool = False  # the component has gone to a run of another kind
    found_no_graph: bool = False  # the program had none yet, when the page last looked
    turns: Turns = field(default_factory=Turns)
    drawn: object = None  # what the page shows that depends on the main toggles, if that is known

    def __post_init__(self) -> None:
        open_workspaces[self.id] = self

    @property
    def is_reading(self) -> bool:
        """Another program's thread is open."""
        return self.session is not None and self.session.history.database.read_only

    @property
    def is_editing(self) -> bool:
        """The diagram shows the graph builder's design, compiled or not."""
        return self.choice == GRAPH_BUILDER and (self.session is None or self.session.design is not None)

    def attempt(self, action: Callable[[], object]) -> None:
        try:
            action()
        except LoopscopeError as error:
            self.warnings.append(str(error))

    # Choosing

    def choose(self, choice: str) -> None:
        self.choice, self.target, self.input, self.config, self.context = choice, None, None, {}, None
        self.preferences = Preferences(stream_tokens=self.preferences.stream_tokens)
        self.stale = True
        self.forms += 1

    def change(self, option: str, value: Any) -> None:
        """What was refused is still in its widget, so it is tried again along with each later change."""
        with self.turns.drawing():  # Streamlit calls a widget's callback before it runs the script
            self._change(option, value)

    def _change(self, option: str, value: Any) -> None:
        self._typed[option] = value
        for changes in (dict(self._typed), {option: value}):
            try:
                self._change_to(self._design_with(changes))
            except LoopscopeError as error:
                self.refused[option] = str(error).removeprefix("The design is not valid. ")
            else:
                for name in changes:
                    self._typed.pop(name)
                    self.refused.pop(name, None)
                return

    def _design_with(self, changes: dict[str, Any]) -> LoopSpec:
        options = {**dict(self.design), **changes}
        if "context_models" in changes and options["context_model"] not in (options["context_models"] or ()):
            options["context_model"] = None
        design = to_loop({**options, "question": None} if "scenario" in changes else options)
        for option in changes:
            check_no_secret(design, option)
        return design

    def _change_to(self, design: LoopSpec) -> None:
        self.last_hooks |= {hook: was for hook in _HOOKS if (was := getattr(self.design, hook))}
        self._catch_up()
        self.changes += 1
        if self._goes_on_with(supported(design), supported(self.design)):
            self.design = design
        else:
            self._use(design)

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

    def forget_refused(self, shown: Collection[str]) -> None:
        """What was refused is gone once its widget is."""
        self.refused = {option: why for option, why in self.refused.items() if option in shown}
        self._typed = {option: value for option, value in self._typed.items() if option in shown}

    def edit(self, edit: Edit) -> str:
        """Gives the field that is to be filled in next. Another design gets a new run."""
        self._catch_up()
        before = self.editor.design
        focus = self.editor.apply(edit)
        after = self.editor.design
        if is_same(after, before) and edit.do != "build":
            return focus
        self.changes += 1
        if edit.do == "build" or not self._goes_on_with(after, before):
            if self.session and self.session.info.stepped:
                self.run_before_edits = self.session.info.thread_id
            points = (moved_breakpoint(point, before, after) for point in self.preferences.breakpoints)
            self.preferences = replace(self.preferences, breakpoints=tuple(points))
            self.target, self.input, self.stale, self.second_run = None, None, True, None
        return focus

    def extend(self) -> None:
        loop = self.shared_design()[0]
        if not isinstance(loop, LoopSpec):  # a second click, before the button had gone
            return
        self.replace(design := extended(loop))
        self.editor.selected = NodeSelected(design.nodes[0].name)  # so that its options stay in view

    def shared_design(self) -> tuple[Design, str]:
        """The design for a link or a file, with the question that was typed, or with why that is left out."""
        if self.choice == GRAPH_BUILDER:
            return self.editor.design, ""
        design = supported(self.design)
        try:
            return with_question_of(design, self.input) if self.input else design, ""
        except LoopscopeError as error:
            return design.model_copy(update={"question": None}), str(error)

    def undo(self) -> None:
        if not self.earlier:  # a second click, before the button had gone
            return
        earlier = self.earlier.pop()
        self._reset_to(earlier.design)
        self.input = earlier.input
        if earlier.thread_id:
            self.attempt(lambda: self.open_run(earlier.thread_id or ""))

    def replace(self, design: Design) -> None:
        if isinstance(design, GraphSpec):
            self.choose(GRAPH_BUILDER)
            self.editor.open(design)
            self.offered, self.second_run, self.changes = None, None, self.changes + 1
            return
        if self.choice != BUILDER:
            self.choose(BUILDER)
        elif (self.session or self.problem) and not (self.offered and self.design == LoopSpec()):
            kept = self.session.info.thread_id if self.session and self.session.info.stepped else None
            self.earlier.append(Earlier(self.design, self.input, kept))
        self._reset_to(design)

    def _reset_to(self, design: LoopSpec) -> None:
        self._use(design)
        self.offered, self.refused, self._typed, self.last_hooks, self.input = None, {}, {}, {}, None
        self.forms += 1

    def receive(self, design: Design) -> None:
        """A design from a link or an upload."""
        if risks(design):
            self.offered = design
        else:
            self.replace(design)

    def _use(self, design: LoopSpec) -> None:
        if design.scenario != self.design.scenario:
            self.input = None
        elif self.input and design.state_keys != self.design.state_keys:
            self.input = {"messages": self.input.get("messages", [])}
        self.design, self.target, self.stale, self.second_run = design, None, True, None
        self.config, self.context = {}, None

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

    def use_settings(self, config: dict[str, Any], context: Any) -> None:
        """In the open run, from its next step."""
        if session := self.session:
            done = "Its next steps get this context and config."
            self._apply(session, lambda: session.use_settings(config, context), done)
            self.config, self.context = config, context

    # The run

    def load(self) -> Target:
        if self.target is None and self.choice == BUILDER:
            self.target = self.registry.loader.design(supported(self.design))
        elif self.target is None and self.choice == GRAPH_BUILDER:
            self.target = self.registry.loader.design(self.editor.design)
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
        if self.target is None and self.choice not in (BUILDER, GRAPH_BUILDER):
            return self.registry.loader.target(self.choices[self.choice].reference, config, context)
        return self.load()

    def refresh(self) -> None:
        """Make the run match the choices. Starting one runs no node, so it spends no tokens."""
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
                self.faulty_option = error.option if isinstance(error, OptionError) else None
                self.design_problems = error.problems if isinstance(error, DesignProblems) else []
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
        elif target and isinstance(target.design, GraphSpec) and (by_component or target is not self.target):
            self._show_graph_design(target.design, session)
        elif target and target is not self.target:  # a stored run brings its own design or graph
            self.choice = BUILDER if target.design else self.choices.name_of(target)
            if isinstance(target.design, LoopSpec) and not is_same(target.design, supported(self.design)):
                self.design, self.refused, self._typed = target.design, {}, {}
            self.second_run = None
            self.config, self.context = as_typed(session.info.config, session.info.context)
            self.target, self.input = target, session.first_input()
            self.forms += 1
        elif by_component:
            self.input = session.first_input()
        if session.run:
            self.preferences = session.preferences
        self.session, self.problem, self.faulty_option, self.stale = session, None, None, False
        self.design_problems = []
        self.opened += not by_component
        self.sidebar_is_behind = by_component and self.choice != choice
        self.registry.hold(self.id, session)

    def _show_graph_design(self, design: GraphSpec, session: Session) -> None:
        """A stored run brings its design, and a run that was restarted with another question brings that."""
        self.target, self.input, self.second_run = session.target, session.first_input(), None
        with suppress(LoopscopeError):  # an input that is more than a question stays with its run
            asking = with_question_of(design, self.input or {})
            design = design if default_input(asking) == default_input(design) else asking
        if not is_same(design, self.editor.design):
            self.editor.open(design)
        self.forms += self.choice != GRAPH_BUILDER
        self.choice, self.config, self.context = GRAPH_BUILDER, {}, None
