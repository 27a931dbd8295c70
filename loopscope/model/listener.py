"""What a runtime knows of the host."""

from typing import Any, Protocol

from loopscope.model.events import StreamEvent


class Listener(Protocol):
    """Stands behind one command, or one stream. Any thread may call it."""

    def hear(self, event: StreamEvent) -> None: ...

    def serve(self, request: Any) -> Any:
        """A StoreRequest, or what a served stream asks. Raises StorageError if the database fails."""
