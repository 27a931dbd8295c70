"""One run as the page holds it: its log, its commands, and what it is doing now."""

import copy
import threading
import uuid
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from langgraph.constants import START

from loopscope.debugger.api import new_run_info
from loopscope.debugger.breakpoints import Breakpoints
from loopscope.debugger.run import Run
from loopscope.diagram.topology import Topology, topology
from loopscope.errors import LoopscopeError
from loopscope.findings.run import Findings
from loopscope.history.database import Database
from loopscope.history.runs import RunInfo, delete_run
from loopscope.history.steps import Step
from loopscope.history.thread import History
from loopscope.loops.spec import LoopSpec
from loopscope.redaction import redact
from loopscope.structure.wiring import Wiring
from loopscope.targets.inputs import run_settings
from loopscope.targets.schemas import messages_key
from loopscope.targets.target import Target
from loopscope.view.log import Log
from loopscope.view.queue import CommandQueue

_LONGEST_LIVE_TEXT = 4000


@dataclass
class Preferences:
    """What stays the same from one run to the next in a browser tab."""

    breakpoints: Breakpoints = field(default_factory=Breakpoints)
    stream_tokens: bool = True


class Session:
    """Without a target there is no run to drive, and the history can only be read."""

    def __init__(
        self, database: Database, info: RunInfo, target: Target | None, preferences: Preferences
    ) -> None:
        self.id = uuid.uuid4().hex
        self.info = info
        self.target = target
        self.preferences = preferences
        self.run = Run(Wiring(target.graph), database, info, preferences.breakpoints) if target else None
        self.history = self.run.history if self.run else History(database, info.thread_id)
        findings = self.run.findings if self.run else Findings(self.history)
        self.log = Log(self.history, findings, self.run.limit if self.run else None)
        self.notice = ""
        self.reading = threading.RLock()  # guards the log
        self.queue = CommandQueue(self._revisit_here)
        if self.run and target:
            self.run.stream_tokens = preferences.stream_tokens
            target.acquire(self.id)

    @classmethod
    def new(
        cls,
        database: Database,
        target: Target,
        preferences: Preferences,
        config: Mapping[str, Any],
        context: Any,
    ) -> "Session":
        config, context = run_settings(target.graph, config, context)
        config["configurable"] = {k: v for k, v in config.get("configurable", {}).items() if k != "thread_id"}
        return cls(database, new_run_info(None, config, context, origin=target.origin), target, preferences)

    def load(self) -> None:
        """Read a stored run."""
        if self.run:
            self.run.open()
        else:
            self.history.refresh()
            self.history.head()

    @property
    def driven(self) -> Run:
        if self.run is None:
            raise LoopscopeError(
                "This thread is open for reading. Copy it to your runs, with its graph, to go on."
            )
        return self.run

    @property
    def design(self) -> LoopSpec | None:
        return self.target.design if self.target else None

    @property
    def here(self) -> Step | None:
        if self.run:
            return self.run.here if self.run.stop.checkpoint_id else None
        return self.history.head()

    def first_input(self) -> Any:
        first = next((step for step in self.history.order if step.source == "input"), None)
        return copy.deepcopy(self.history.snapshot(first).values.get(START)) if first else None

    def topology(self, expanded: Collection[str]) -> Topology:
        with self.reading:
            return topology(self.history.wiring, self.log.observed, expanded)

    def _revisit_here(self) -> None:
        """A command may change what a step amounts to without adding one, as a failure does."""
        with self.reading, suppress(LoopscopeError):
            step = self.here
            while step:
                self.log.revisit(step)
                step = self.history.owner(step)

    def close(self) -> None:
        """Let go of everything. A run that was never stepped is not worth keeping."""
        self.queue.drop_waiting()
        if self.run and self.target:
            self.run.release()
            self.target.release(self.id)
            if not self.run.info.stepped and self.run.stop.checkpoint_id:
                with suppress(LoopscopeError):
                    delete_run(self.history.database, self.info.thread_id)
        elif not self.history.database.shared:
            self.history.database.release()

    # What the page shows

    def catch_up(self, wanted: str | None = None, seconds: float = float("inf")) -> None:
        run, history = self.run, self.history
        known, idle = {step.id for step in list(history.order)}, not self.queue.busy
        held = {step.id for step in run.paused_steps()} if run else set()
        # Tasks start only after the records of the step before them are stored. Read after `known`.
        running = bool(run and run.recorder.tasks)

        def is_settled(step: Step) -> bool:
            if step.id in held or history.followers(step) or (idle and not held and not self.queue.busy):
                return True
            if step.namespace:
                return history.outcome(history.root_of(step)) is not None or (idle and not history.next(step))
            return running and step.id in known

        with self.reading:
            self.log.place(is_settled)
            self.log.describe(wanted or (self.here.id if self.here else None), seconds)

    def state(self) -> dict[str, Any]:
        busy, run, here, target = self.queue.busy, self.run, self.here, self.target
        state = {
            "at": here and here.id,
            "busy": busy,
            "notice": self.notice,
            "drivable": run is not None,
        }
        if run is None or target is None:
            return state
        now, stop = run.clock.now(), run.stop
        lost = isinstance(stop.error, LoopscopeError) and not self.history.journal.last_failure(
            here.id if here else ""
        )
        return {
            **state,
            "reason": stop.reason,
            "note": redact(str(stop.error)) if lost else stop.note,
            "paused": [step.id for step in run.paused_steps()],
            "cancelling": self.queue.cancelling,
            "chat": messages_key(target.graph) is not None,
            "model": target.design and _model_label(target.design),
            "breakpoints": [{**asdict(point), "label": point.label} for point in run.breakpoints],
            "running": [
                {"node": task.node, "nested": "|" in task.namespace, "seconds": now - task.started}
                for task in list(run.recorder.tasks.values())
                if self.queue.busy
            ],
            "tokens": [
                {"node": call.node, "text": "".join(call.tokens)[-_LONGEST_LIVE_TEXT:]}
                for call in list(run.recorder.calls.values())
                if self.queue.busy and call.tokens
            ],
        }


def _model_label(design: LoopSpec) -> str:
    name = design.context_models.get(design.context_model or "", design.model)
    return {"scripted": "scripted model", "human": "you are the model"}.get(name.split(":")[0], name)
