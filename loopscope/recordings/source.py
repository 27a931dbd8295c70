"""A recording as a source of its one run: a file, or one that is kept among the user's runs."""

import hashlib
import uuid
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from loopscope.files.reader import read_file
from loopscope.history.history import History
from loopscope.model.call_tree import CallTree
from loopscope.model.journal import RecordingText
from loopscope.model.summary import EVERY_RUN, RunFilter, RunSummary
from loopscope.recordings import reader
from loopscope.recordings.findings import RecordedFindings
from loopscope.recordings.history import RecordedHistory
from loopscope.recordings.recording import Recording
from loopscope.sources.histories import call_tree_of, complete, summary_of
from loopscope.sources.summary import SummaryKeeper, label_of
from loopscope.stores.database import Database
from loopscope.stores.locations import open_database
from loopscope.stores.own.parts import folded
from loopscope.stores.own.runs import RECORDED, RunInfo, find_run, save_run
from loopscope.stores.own.thread import OwnThread
from loopscope.values.tree import ref_of


@dataclass(frozen=True)
class RecordingFile:
    """What such a run stores as its origin. It names no target that anything else would load."""

    file: str  # its name, without a folder
    folder: str  # the project's
    target: str | None
    trusted: bool  # the user has agreed to what loading its graph does


def file_of(run: RunInfo) -> RecordingFile | None:
    return RecordingFile(**run.origin[RECORDED]) if RECORDED in run.origin else None


def save_file(database: Database, run: RunInfo, file: RecordingFile) -> None:
    save_run(database, replace(run, origin={RECORDED: asdict(file)}))


class RecordingSource:
    limits = ""

    def __init__(self, database: Database, info: RunInfo, recording: Recording, text: str) -> None:
        self.info = info
        self.recording = recording
        self._database = database
        self._text = text

    @classmethod
    def of_text(
        cls, database: Database, text: str, path: Path, folder: Path | None = None, *, trusted: bool = False
    ) -> "RecordingSource":
        """The same file for the same project has the same id."""
        recording = reader.parse(text, str(path), path.resolve().parent, folder)
        digest = hashlib.sha256(f"{recording.folder}\n{text}".encode(errors="replace")).digest()
        file = RecordingFile(path.name, str(recording.folder), recording.target, trusted)
        thread_id, origin = str(uuid.UUID(bytes=digest[:16], version=4)), {RECORDED: asdict(file)}
        info = RunInfo(thread_id, recording.name or path.name, stepped=True, origin=origin)
        return cls(database, info, recording, text)

    @classmethod
    def of_file(cls, path: Path) -> "RecordingSource":
        return cls.of_text(open_database(None), read_file(path), path)

    @classmethod
    def of_run(cls, database: Database, thread_id: str) -> "RecordingSource":
        info, stored = find_run(database, thread_id), History(database, thread_id)
        stored.refresh()
        file = info and file_of(info)
        assert info and file and stored.journal.recording
        text, folder = stored.journal.data(stored.journal.recording), Path(file.folder)
        recording = replace(reader.parse(text, file.file, folder, folder), target=file.target)
        return cls(database, info, recording, text)

    def keep(self) -> None:
        """Among the user's runs, unless it is there."""
        database, info, file = self._database, self.info, file_of(self.info)
        if known := find_run(database, info.thread_id):
            if file and file.trusted and (old := file_of(known)) and not old.trusted:
                save_file(database, known, file)
            return
        history = self.history(info.thread_id)
        complete(history, info, turns_only=True)
        with database.transaction():
            save_run(database, info)
            stored = OwnThread(database, info.thread_id)
            stored.add(RecordingText(ref_of(stored.splitter.of_json(self._text))))
            stored.commit()
            SummaryKeeper(history, RecordedFindings(history)).save(info)

    def runs(self, wanted: RunFilter = EVERY_RUN, skip: int = 0) -> Iterator[RunSummary]:
        history, text = self.history(self.info.thread_id), f"{self.info.thread_id}\n{self._text}"
        run = summary_of(history, self.info, RecordedFindings(history))
        if not skip and folded(wanted.search) in folded(text) and wanted.admits(run):
            yield replace(run, found_in=text) if wanted.search else run

    def count(self, wanted: RunFilter) -> int | None:
        return len(list(self.runs(wanted)))

    def graphs(self) -> list[str]:
        return [label_of(self.info)]

    def named(self, name: str) -> list[RunSummary]:
        return list(self.runs()) if self.info.thread_id.startswith(name) else []

    def history(self, thread_id: str) -> RecordedHistory:
        return RecordedHistory(
            self._database, thread_id, self.recording.steps, self.info.origin[RECORDED]["file"]
        )

    def call_tree(self, thread_id: str) -> CallTree:
        history = self.history(thread_id)
        return call_tree_of(history, self.info, RecordedFindings(history))
