"""What one browser tab has chosen, and the run that follows from it."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from loopscope.errors import LoopscopeError
from loopscope.history.database import Database
from loopscope.loops.designs import default_input, risks, to_design
from loopscope.loops.spec import LoopSpec
from loopscope.loops.support import supported
from loopscope.targets.inputs import as_typed, parse_input
from loopscope.targets.target import Target, design_target, load_target, reloaded
from loopscope.ui.choices import BUILDER, Choices
from loopscope.view.rivals import Rival
from loopscope.view.session import Preferences, Session
from loopscope.view.sessions import NoSuchRun, Sessions

_MISSING_RUN = (
    "This is a new run. The one in the page's address is not in this database: "
    "it was deleted, never stepped, or made on another machine."
)


@dataclass
class Workspace:
    sessions: Sessions
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    choices: Choices = field(default_factory=Choices)
    choice: str = BUILDER
    design: LoopSpec = field(default_factory=LoopSpec)  # may hold options that its engine lacks
    offered: LoopSpec | None = None  # from a link or file, and waiting for the user's consent
    input: Any = None
    config: dict[str, Any] = field(default_factory=dict)
    context: Any = None
    preferences: Preferences = field(default_factory=Preferences)
    target: Target | None = None
    session: Session | None = None
    opened: int = 0  # counts the sessions that the page, not the component, has opened
    forms: int = 0  # part of each widget's key, so that replacing the design resets them
    stale: bool = True
    missing_run: bool = False  # the run that was asked for is gone, and the next one must say so
    problem: str | None = None  # why there is no run
    warnings: list[str] = field(default_factory=list)  # shown once
    refused: dict[str, str] = field(default_factory=dict)  # option -> why what was typed is not used
    _typed: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # each editor's first rows
    database: Database | None = None  # another program's
    rival: Rival | None = None  # the run that Compare last made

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
        self._typed[option] = value
        for changes in (dict(self._typed), {option: value}):
            try:
                self._use(to_design({**dict(self.design), **changes}))
            except LoopscopeError as error:
                self.refused[option] = str(error).removeprefix("The design is not valid. ")
            else:
                for name in changes:
                    self._typed.pop(name)
                    self.refused.pop(name, None)
                return

    def replace(self, design: LoopSpec) -> None:
        if self.choice != BUILDER:
            self.choose(BUILDER)
        self._use(design)
        self.offered, self.refused, self._typed, self.input = None, {}, {}, None
        self.forms += 1

    def receive(self, design: LoopSpec) -> None:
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
        self.design, self.target, self.stale, self.rival = design, None, True, None
        self.config, self.context = {}, None

    def start(self, input: Any, config: dict[str, Any], context: Any) -> None:
        if self.target and self.target.from_factory:  # it may build another graph for this config
            target = reloaded(self.target, config, context)
        else:
            target = self.load()
        self.show(self.sessions.start(target, self.preferences, input, config, context))
        self.target, self.input, self.config, self.context = target, input, config, context

    # The run

    def load(self) -> Target:
        if self.target is None and self.choice == BUILDER:
            self.target = design_target(supported(self.design))
        elif self.target is None:
            self.target = load_target(self.choices[self.choice].reference, self.config, self.context)
        self.target = self.target.current(self.config, self.context)
        return self.target

    def refresh(self) -> None:
        """Make the run match the choices. Starting one runs no node, so it spends no tokens."""
        session = self.session
        if session and session.target and not self.stale:
            self.target = session.target  # its code may have been reloaded
        if session and not self.stale and self.sessions.watch(session.id) is None:
            try:
                self.show(self._reopened(session))
            except NoSuchRun:
                self.stale = self.missing_run = True
            except LoopscopeError as error:
                self.warnings.append(str(error))
                self.stale = True
        if self.stale or self.session is None:
            try:
                target = self.load()
                new = self.sessions.start(
                    target, self.preferences, self._input(target), self.config, self.context
                )
                if self.missing_run:
                    new.notice, self.missing_run = f"{_MISSING_RUN} {new.notice}".strip(), False
                self.show(new)
            except LoopscopeError as error:
                self.session, self.problem, self.stale = None, str(error), False
                self.sessions.hold(self.id, None)

    def _reopened(self, session: Session) -> Session:
        if session.history.database.read_only:
            return self.sessions.inspect(session.history.database, session.info.thread_id, self.preferences)
        return self.sessions.open(session.info.thread_id, self.preferences)

    def _input(self, target: Target) -> Any:
        if target.design:
            defaults = default_input(target.design)
            return {key: (self.input or {}).get(key, value) for key, value in defaults.items()}
        example = self.choices[self.choice].example()
        return parse_input(target, example) if self.input is None and example else self.input

    def show(self, session: Session, *, by_component: bool = False) -> None:
        target = session.target
        if target and target is not self.target:  # a stored run brings its own design or graph
            self.choice = BUILDER if target.design else self.choices.name_of(target)
            if target.design and target.design != supported(self.design):
                self.design, self.refused, self._typed = target.design, {}, {}
            self.rival = None
            self.config, self.context = as_typed(session.info.config, session.info.context)
            self.target, self.input = target, session.first_input()
            self.forms += 1
        elif by_component:
            self.input = session.first_input()
        if session.run:
            self.preferences = session.preferences
        self.session, self.problem, self.stale = session, None, False
        self.opened += not by_component
        self.sessions.hold(self.id, session)
