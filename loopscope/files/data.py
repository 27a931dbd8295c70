"""Where the user's runs and designs are kept."""

import os
from pathlib import Path

from platformdirs import user_data_path

from loopscope.files.paths import typed_path
from loopscope.files.private import make_database_private, make_private, make_private_folder

_RUNS, _DESIGNS = "runs.sqlite", "designs"


def default_database() -> Path:
    return _data_folder() / _RUNS


def designs_folder() -> Path:
    return _data_folder() / _DESIGNS


def make_designs_folder() -> None:
    folder = designs_folder()
    make_private_folder(folder.parent)
    make_private_folder(folder)


def _data_folder() -> Path:
    """What an earlier Loopscope left open to others in it is closed to them now."""
    home = os.environ.get("LOOPSCOPE_HOME")
    folder = typed_path(home) if home else user_data_path("loopscope")
    if not home:  # one that the user has chosen may hold other things too
        make_private(folder)
    make_database_private(folder / _RUNS)
    make_private(folder / _DESIGNS)
    return folder
