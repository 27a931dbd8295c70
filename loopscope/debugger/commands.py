"""What a run's owner can be told to do. `at` is a checkpoint id; without one, it acts where the run is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from loopscope.debugger.breakpoints import Breakpoint
from loopscope.debugger.goals import Verb
from loopscope.debugger.server import Server
from loopscope.drivers.driver import LoadedGraph
from loopscope.model.commands import RecordedRoute
from loopscope.model.edits import Edit
from loopscope.stores.own.runs import RunInfo


@dataclass(frozen=True)
class Begin:
    """Start the run, or a further turn of it, and pause before the first node."""

    input: Any
    at: str | None = None
    # If reaching that node would run the user's code, such as a router, keep the input for the next Control.
    may_wait: bool = False


@dataclass(frozen=True)
class Refresh:
    """Read what is stored, unless this process is the one storing it, and stand where the run stands."""


@dataclass(frozen=True)
class Goto:
    """Move without running. An Advance from a recorded step then runs it again, on a new branch."""

    at: str


@dataclass(frozen=True)
class Advance:
    """Step, Into, Out or Continue, for a caller that has no timeline: from where the run is."""

    verb: Verb


@dataclass(frozen=True)
class Control:
    """Step, Into, Out or Continue on the page. `Machine.control` explains the fields."""

    verb: Verb
    at: str | None  # None while the run's first input waits
    toward: str | None = None
    ahead: bool = False
    refusal: str = ""
    confirmed: bool = False


@dataclass(frozen=True)
class Retry:
    """Run the tasks of a failed step that did not finish."""

    at: str
    confirmed: bool = False


@dataclass(frozen=True)
class Rerun:
    at: str


@dataclass(frozen=True)
class Answer:
    answers: Mapping[str, Any]  # by the key of each question
    at: str | None = None
    confirmed: bool = False
    # Whether other nodes that ask on the way may be given their old answers. That needs a warning.
    replay: bool = True


@dataclass(frozen=True)
class Fork:
    edit: Edit
    at: str | None = None
    recorded: RecordedRoute | None = None  # in a replay


@dataclass(frozen=True)
class Preview:
    """Work out a Fork, or a Rerun if there is no edit, without storing or running anything."""

    edit: Edit | None
    at: str


@dataclass(frozen=True)
class UseReply:
    """Run a step again on a new branch, where one of its model calls gets another reply."""

    at: str  # the step that the call ran from
    call: int  # its position among that step's model calls
    reply: str  # the message's fields, as `values.exact` writes them
    request: str  # what was tried, likewise
    confirmed: bool = False


@dataclass(frozen=True)
class NameBranch:
    at: str  # the branch's first step of its own
    name: str


@dataclass(frozen=True)
class Serve:
    """From here on, calls get their outcomes from a server. With None, they are made again."""

    server: Server | None


@dataclass(frozen=True)
class Reload:
    """Go on with new code. If `load` raises, nothing changes."""

    load: Callable[[], LoadedGraph]
    revise: Callable[[RunInfo], RunInfo] | None = None  # gives the run another design, config or context


@dataclass(frozen=True)
class Release:
    """Give up the run's threads, lock and connection. A later command takes them again."""


@dataclass(frozen=True)
class Pause:
    pass


@dataclass(frozen=True)
class Cancel:
    pass


@dataclass(frozen=True)
class SetBreakpoint:
    point: Breakpoint
    remove: bool = False


@dataclass(frozen=True)
class StreamTokens:
    on: bool


# These are carried out even while another command waits for a node. A Control then only moves.
Urgent = Control | Refresh | Pause | Cancel | SetBreakpoint | StreamTokens
Moving = Begin | Advance | Retry | Rerun | Answer | Fork | UseReply
RunCommand = Urgent | Moving | Goto | Preview | NameBranch | Serve | Reload | Release


@dataclass(frozen=True)
class Plan:
    """The result of a Preview, and of a command that would run something again, until it is confirmed."""

    next: tuple[str, ...]
    warnings: tuple[str, ...]
