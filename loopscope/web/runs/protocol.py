"""What the list of runs and the server say to each other. `make types` writes components/runs/protocol.js."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from loopscope.model.spans import Status
from loopscope.model.summary import Order, RunFilter
from loopscope.queries.run_list import RunPage
from loopscope.sessions.protocol import SavedTest

Opener = Literal["database", "server", "recording", "messages"]


class _Sent(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)


class Wanted(_Sent):
    place: str  # empty for all of them
    search: str
    faulty: bool
    status: Status | None
    graph: str
    order: Order
    ascending: bool

    def filter(self) -> RunFilter:
        return RunFilter(**self.model_dump(exclude={"place"}))


class RunAt(_Sent):
    place: str
    id: str


class NamedTest(_Sent):
    id: str  # of the run
    name: str


# Requests, which go to the list's own route. All but the first are about the user's own runs.


class ListRuns(_Sent):
    do: Literal["list"]
    wanted: Wanted
    page: Annotated[int, Field(ge=0, le=10**9)]


class ListAll(_Sent):
    do: Literal["all"]
    wanted: Wanted


class Rename(_Sent):
    do: Literal["rename"]
    id: str
    name: str


class Delete(_Sent):
    do: Literal["delete"]
    ids: list[str]


class PlanTest(_Sent):
    do: Literal["plan test"]
    id: str
    taken: list[str]  # the names of the tests that are planned with it


class SaveTest(_Sent):
    do: Literal["save test"]
    test: NamedTest


class DownloadTests(_Sent):
    do: Literal["download tests"]
    tests: list[NamedTest]


Request = ListRuns | ListAll | Rename | Delete | PlanTest | SaveTest | DownloadTests
REQUEST: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="do")])


# Actions, which go through Streamlit, because it has to draw something else.


class OpenRun(_Sent):
    do: Literal["open"]
    run: RunAt
    at_failure: bool
    find: str


class CompareRuns(_Sent):
    do: Literal["compare"]
    a: RunAt
    b: RunAt


class ShowOpener(_Sent):
    do: Literal["opener"]
    opener: Opener


class ClosePlace(_Sent):
    do: Literal["close"]
    place: str


Action = OpenRun | CompareRuns | ShowOpener | ClosePlace
ACTION: TypeAdapter[Action] = TypeAdapter(Annotated[Action, Field(discriminator="do")])


# What the server sends


@dataclass(frozen=True)
class PlaceName:
    id: str
    name: str
    label: str  # its whole path or address, without a password
    is_a_server: bool = False


@dataclass(frozen=True)
class ListData:
    """What Streamlit gives the component."""

    workspace: str
    places: list[PlaceName]  # the user's own runs come first
    open_run: tuple[str, str] | None  # the place and the id of the one that Debug shows


@dataclass(frozen=True)
class Listing:
    page: RunPage
    stored_in: str  # where the user's own runs are, if they are in this list
    bytes_used: int


@dataclass(frozen=True)
class Chosen:
    place: str
    id: str
    title: str


RESULTS = {
    ListRuns: Listing,
    ListAll: list[Chosen],
    Rename: None,
    Delete: dict[str, str],  # why each of these was kept
    PlanTest: SavedTest,
    SaveTest: None,
}
