"""Where the user's runs and long designs are kept."""

import os
from pathlib import Path

from platformdirs import user_data_path

from loopscope.files.paths import typed_path


def data_folder() -> Path:
    home = os.environ.get("LOOPSCOPE_HOME")
    return typed_path(home) if home else user_data_path("loopscope")


def default_database() -> Path:
    return data_folder() / "runs.sqlite"
