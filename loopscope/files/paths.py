"""Where Loopscope's own files are, and paths as users type them."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
# The wheel packs the repository's top-level assets into the package.
ASSETS = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent
COMPONENTS = ASSETS / "components"
EXAMPLES = ASSETS / "graphs"


def typed_path(text: str) -> Path:
    """Path.expanduser raises for an unknown ~name; this leaves it to be reported as a missing file."""
    return Path(os.path.expanduser(text))  # noqa: PTH111
