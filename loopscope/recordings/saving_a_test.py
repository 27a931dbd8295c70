"""A recording with the pytest file that replays it, in the project or in a zip."""

import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from loopscope.model.errors import LoopscopeError
from loopscope.recordings import writer
from loopscope.recordings.recording import Recording

_LONGEST_NAME, _LONGEST_SUGGESTION = 80, 40
# The name is the only thing of the user's that goes into the code, and it is checked to be an identifier.
_HEAD = """from pathlib import Path

import loopscope

RECORDING = Path(__file__).parent / "recordings" / "{name}.json"


def test_{name}():
"""
_WITH_ITS_TARGET = "    loopscope.replay(RECORDING)\n"
_WITH_A_GRAPH = """    graph = None  # Replace this: import or build your compiled graph.
    loopscope.replay(RECORDING, graph=graph)
"""


@dataclass(frozen=True)
class RegressionTest:
    """Its paths are relative to the recording's project folder."""

    recording: Recording
    name: str

    def __post_init__(self) -> None:
        if not re.fullmatch(rf"[A-Za-z0-9_]{{1,{_LONGEST_NAME}}}", self.name):
            raise LoopscopeError(
                "The name becomes that of a file and a function. "
                f"Use 1 to {_LONGEST_NAME} letters from a to z, digits and underscores."
            )

    @property
    def paths(self) -> tuple[str, str]:
        """Of the recording, and of the test."""
        return f"tests/recordings/{self.name}.json", f"tests/test_{self.name}.py"

    @property
    def source(self) -> str:
        names_its_graph = self.recording.target or self.recording.design
        return _HEAD.format(name=self.name) + (_WITH_ITS_TARGET if names_its_graph else _WITH_A_GRAPH)

    def command(self, python: str) -> str:
        """It needs neither pytest nor Loopscope in the project's environment."""
        recording = self.recording
        words = [*_loopscope(), "replay", str(recording.folder / self.paths[0])]
        words += ["--python", python] * bool(python)
        words += ["--target", "FILE.py:GRAPH"] * (not (recording.target or recording.design))
        return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)

    def existing(self) -> list[str]:
        files = {path: self.recording.folder / path for path in self.paths}
        try:
            return [path for path, file in files.items() if file.is_symlink() or file.exists()]
        except OSError:  # saving says what is wrong with the folder
            return []

    def save(self, replacing: list[str]) -> None:
        """Of the files that exist, only those in `replacing` may be written over."""
        folder = self.recording.folder
        if not folder.is_dir():
            raise LoopscopeError(f"The project's folder {folder} does not exist. Choose Download instead.")
        if kept := [path for path in self.existing() if path not in replacing]:
            raise LoopscopeError(f"There is a {kept[0]} already, so nothing was saved. Choose another name.")
        recording, test = (folder / path for path in self.paths)
        writer.save(self.recording, recording)
        try:
            test.write_text(self.source, encoding="utf-8")
        except OSError as error:
            raise LoopscopeError(
                f"The recording was saved, but {test} cannot be written: {error.strerror}. "
                "Choose another name, or Download."
            ) from None

    def zipped(self) -> bytes:
        return zipped([self])


def zipped(tests: Iterable[RegressionTest]) -> bytes:
    """To be unpacked in the project's folder."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for one in tests:
            recording, test = one.paths
            archive.writestr(recording, writer.file_of(one.recording, one.recording.folder / recording))
            archive.writestr(test, one.source)
    return data.getvalue()


def _loopscope() -> list[str]:
    """By its name, if that finds this very one."""
    found, own = shutil.which("loopscope"), Path(sysconfig.get_path("scripts")).resolve()
    return (
        ["loopscope"]
        if found and Path(found).resolve().parent == own
        else [sys.executable, "-m", "loopscope"]
    )


def suggested_name(recording: Recording) -> str:
    """The first words of the run's name."""
    words = "_".join(re.findall(r"[a-z0-9]+", recording.name.lower()))
    whole = f"{words}_"[: _LONGEST_SUGGESTION + 1].rpartition("_")[0]
    return whole or "run"
