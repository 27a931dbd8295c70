"""A recording that is open as a run. Its steps are stored as a thread, and its file's text with them."""

import hashlib
import uuid
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from loopscope.analysis.run import Findings
from loopscope.designs.designs import references, risks, to_design
from loopscope.history.thread import History
from loopscope.recordings import reading
from loopscope.recordings.checkpoints import store_steps
from loopscope.recordings.findings import RecordedFindings
from loopscope.recordings.recording import Recording
from loopscope.recordings.replaying import NO_KEY, NO_TARGET, project_folder, settings_of
from loopscope.records.errors import LoopscopeError, summary_of
from loopscope.sessions.protocol import State
from loopscope.sessions.session import Preferences, Session
from loopscope.stores.database import Database
from loopscope.stores.runs import RunInfo, delete_run, find_run, save_run
from loopscope.targets.loading import RECORDED, Loader
from loopscope.targets.target import Target

_FILE_ITEM = 0  # the journal's first item is the file's text


@dataclass(frozen=True)
class Source:
    """What such a run stores as its origin. It names no target that anything else would load."""

    file: str  # its name, without a folder
    folder: str  # the project's
    target: str | None
    trusted: bool  # the user has agreed to what loading its graph does


def source_of(run: RunInfo) -> Source | None:
    return Source(**run.origin[RECORDED]) if RECORDED in run.origin else None


def save_source(database: Database, run: RunInfo, source: Source) -> None:
    save_run(database, replace(run, origin={RECORDED: asdict(source)}))


def store_recording(database: Database, text: str, path: Path, folder: Path | None, *, trusted: bool) -> str:
    """Gives its thread's id. The same file for the same project is stored once."""
    recording = reading.parse(text, str(path), path.resolve().parent, folder)
    digest = hashlib.sha256(f"{recording.folder}\n{text}".encode(errors="replace")).digest()
    thread_id = str(uuid.UUID(bytes=digest[:16], version=4))
    source = Source(path.name, str(recording.folder), recording.target, trusted)
    if run := find_run(database, thread_id):
        if trusted and (known := source_of(run)) and not known.trusted:
            save_source(database, run, source)
        return thread_id
    delete_run(database, thread_id)  # what a process that was stopped here left behind
    try:
        history = History(database, thread_id)
        history.journal.store(text)
        with database.explaining():
            store_steps(history, recording.steps)
    except Exception as error:  # an edited file may hold steps that no run could have had
        delete_run(database, thread_id)
        if isinstance(error, LoopscopeError):
            raise
        raise LoopscopeError(
            f"The steps of {path} cannot be shown ({summary_of(error)}). "
            "Restore it from version control, or record the run again."
        ) from None
    save_source(database, RunInfo(thread_id, recording.name or path.name, stepped=True), source)
    return thread_id


def with_stand_ins(loader: Loader, recording: Recording) -> Loader:
    """A client may refuse to be built without a key, although a replay never uses it."""
    return replace(loader, stand_ins={name: NO_KEY for name in recording.keys if name.isidentifier()})


class RecordedSession(Session):
    """It has no target, so it can change nothing. Its graph is loaded only to be drawn."""

    why_unchangeable = "This run is a recording, so it cannot go on. Choose Check against this run."

    def __init__(self, database: Database, loader: Loader, info: RunInfo, source: Source) -> None:
        history = History(database, info.thread_id)
        history.journal.refresh()
        folder = Path(source.folder)
        stored = reading.parse(history.journal.body(_FILE_ITEM), source.file, folder, folder)
        self.source, self.recording = source, replace(stored, target=source.target)
        self.why_undrawn = ""
        try:
            target = self.load(loader)
            history.use_shape(target.graph.shape)
            target.close()
        except LoopscopeError as error:
            self.why_undrawn = str(error)
        super().__init__(database, loader, info, None, Preferences(), history)

    def _stored_findings(self) -> Findings:
        return RecordedFindings(self.history, self.recording.steps)

    def risks(self) -> list[str]:
        """What loading its graph would do, if the user has yet to agree."""
        recording = self.recording
        if self.source.trusted:
            return []
        if recording.design is not None:
            return risks(to_design(recording.design, "The recording's design"))
        return [f"import and run {recording.target}"] if recording.target else []

    def load(self, loader: Loader) -> Target:
        """Today's code for its graph."""
        recording, loader = self.recording, with_stand_ins(loader, self.recording)
        if doubts := self.risks():
            raise LoopscopeError(
                f"Loading this recording's graph would {', and '.join(doubts)}. "
                "If you trust the file, choose Load its graph on the left."
            )
        if recording.design is not None:
            design = to_design(recording.design, "The recording's design")
            if references(design) and recording.folder.resolve() != Path.cwd().resolve():
                raise LoopscopeError(f"Its design names files in {recording.folder}. Start Loopscope there.")
            return loader.design(design)
        if recording.target is None:
            raise LoopscopeError(f"{NO_TARGET} Name it on the left, and choose Load its graph.")
        return loader.target(recording.target, *settings_of(recording), folder=project_folder(recording))

    def source_folders(self) -> list[str]:
        return [self.source.folder, *super().source_folders()]

    def state(self) -> State:
        return replace(super().state(), recording=self.source.file)
