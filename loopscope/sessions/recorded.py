"""A recording that is open as a run. Only its file's text is stored."""

from dataclasses import replace
from pathlib import Path

from loopscope.designs.designs import references, risks, to_design
from loopscope.model.errors import LoopscopeError
from loopscope.recordings.replay import NO_TARGET, loader_for, project_folder, settings_of
from loopscope.recordings.source import RecordingFile, RecordingSource
from loopscope.sessions.protocol import State
from loopscope.sessions.session import Preferences, Session
from loopscope.stores.database import Database
from loopscope.stores.own.runs import RunInfo
from loopscope.targets.loader import Loader
from loopscope.targets.target import Target


class RecordedSession(Session):
    """It has no target, so it can change nothing. Its graph is loaded only to be drawn."""

    why_unchangeable = "This run is a recording, so it cannot go on. Choose Check against this run."

    def __init__(self, database: Database, loader: Loader, info: RunInfo, source: RecordingFile) -> None:
        stored = RecordingSource.of_run(database, info.thread_id)
        self.source, self.recording, history = source, stored.recording, stored.history(info.thread_id)
        self.why_undrawn = ""
        try:
            target = self.load(loader)
            history.use_shape(target.graph.shape)
            target.close()
        except LoopscopeError as error:
            self.why_undrawn = str(error)
        super().__init__(database, loader, info, None, Preferences(), self.owner_to_read(history, info))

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
        recording, loader = self.recording, loader_for(self.recording, loader, offline=False)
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
