"""Where Loopscope's own files and the user's runs live."""

import os
from pathlib import Path

from platformdirs import user_data_path

PACKAGE = Path(__file__).resolve().parents[1]
# The wheel packs the repository's top-level assets into the package.
ASSETS = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent
COMPONENTS = ASSETS / "components"
EXAMPLES = ASSETS / "graphs"


def typed_path(text: str) -> Path:
    """Path.expanduser raises for an unknown ~name; this leaves it to be reported as a missing file."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def data_folder() -> Path:
    home = os.environ.get("LOOPSCOPE_HOME")
    return typed_path(home) if home else user_data_path("loopscope")


def default_database() -> Path:
    return data_folder() / "runs.sqlite"
