"""What the server was started with."""

from dataclasses import dataclass

from loopscope.history.opening import Location
from loopscope.targets.target import Target


@dataclass(frozen=True)
class Launch:
    target: str | None = None
    loaded: Target | None = None  # that target, unless it is a project with no graph chosen
    input: str | None = None
    database: Location = None
    open_browser: bool = False
