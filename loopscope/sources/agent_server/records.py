"""The parts of a server's answers that are read. The user's own values stay the JSON that they came as."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel

from loopscope.model.channels import PULL_PATH, PUSH_PATH


class Question(BaseModel):
    id: str | None = None
    value: Any = None
    response_schema: Any = None


class Thread(BaseModel):
    thread_id: str
    status: str = ""  # idle, busy, interrupted or error
    created_at: datetime | None = None
    updated_at: datetime | None = None
    metadata: dict[str, Any] | None = None
    values: Any = None
    interrupts: dict[str, list[Question]] | None = None  # those that wait, by the id of their task
    error: Any = None

    @property
    def graph(self) -> str:
        return str((self.metadata or {}).get("graph_id") or "")

    @property
    def was_cancelled(self) -> bool:
        """Its last run. Only the error tells that from a pause before a node, which has the same status."""
        kind = self.error.get("error") if isinstance(self.error, dict) else None
        return self.status == "interrupted" and kind == "UserInterrupt"


class ServerTask(BaseModel):
    id: str
    name: str
    path: list[Any] | None = None
    error: Any = None  # its repr
    interrupts: list[Question] = []
    checkpoint: Any = None  # it has one if the server knows that its node runs a subgraph
    result: Any = None  # what it wrote. None until it has finished

    @property
    def is_sent(self) -> bool:
        return (self.path or [""])[0] == "__pregel_push"

    def stored_path(self, position: int) -> str:
        return f"{PUSH_PATH}{position:010}, False" if self.is_sent else PULL_PATH + self.name


class Place(BaseModel):
    checkpoint_id: str
    checkpoint_ns: str = ""


class State(BaseModel):
    checkpoint: Place
    parent_checkpoint: Place | None = None
    metadata: dict[str, Any] | None = None
    values: Any = None
    tasks: list[ServerTask] = []

    @property
    def id(self) -> str:
        return self.checkpoint.checkpoint_id

    @property
    def parent(self) -> str | None:
        return self.parent_checkpoint.checkpoint_id if self.parent_checkpoint else None


class ServerRun(BaseModel):
    run_id: str
    status: str = ""
    kwargs: dict[str, Any] | None = None


class Assistant(BaseModel):
    graph_id: str


class DrawnNode(BaseModel):
    id: str | int
    metadata: dict[str, Any] | None = None


class DrawnEdge(BaseModel):
    source: str | int
    target: str | int
    data: Any = None
    conditional: bool = False


class Drawing(BaseModel):
    nodes: list[DrawnNode]
    edges: list[DrawnEdge]


class StoreItem(BaseModel):
    namespace: list[str]
    key: str
    value: Any = None
    updated_at: str | None = None


class StorePage(BaseModel):
    items: list[StoreItem]
