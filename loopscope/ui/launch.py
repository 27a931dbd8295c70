"""What the server was started with."""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

from loopscope.history.opening import Location
from loopscope.targets.target import Target


@dataclass(frozen=True)
class Launch:
    target: str | None = None
    loaded: Target | None = None  # that target, unless it is a project with no graph chosen
    input: str | None = None
    database: Location = None
    open_browser: bool = False


def script_launch(script: str) -> Launch:
    """From `streamlit run app.py -- --db DB`. Any other program that imports the script has its own argv."""
    parser = argparse.ArgumentParser("streamlit run app.py --")
    parser.add_argument("--db", help="SQLite path or postgresql:// URL for your runs")
    is_main = Path(sys.argv[0]).resolve() == Path(script).resolve()
    arguments, extra = parser.parse_known_args(sys.argv[1:] if is_main else [])
    if extra:
        parser.error("this takes only --db. For a target, an input, a host or a port, run `loopscope`.")
    return Launch(database=arguments.db)
