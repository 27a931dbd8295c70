"""Writes a run as LangGraph's own SQLite tables, for programs that read those."""

import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from langgraph.checkpoint.sqlite import SqliteSaver

from loopscope.files.private import create_private_file
from loopscope.history.history import History
from loopscope.model.errors import LoopscopeError
from loopscope.model.storage import Blob, PutCheckpoint
from loopscope.runtime.instruments.known_keys import blob_without_keys
from loopscope.sources.copies import stored_requests
from loopscope.stores.decoders import OpaqueDecoder


class _Checkpoint(dict[str, str]):
    """The saver reads only the id of a checkpoint before it serialises it."""

    def __init__(self, request: PutCheckpoint) -> None:
        super().__init__(id=request.id)
        self.blob = request.checkpoint


class _AsItIs(OpaqueDecoder):
    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        blob: Blob = blob_without_keys(obj.blob if isinstance(obj, _Checkpoint) else obj)
        return blob.kind, blob.data


def export_checkpoints(history: History, path: Path) -> None:
    """Every branch and subgraph, under the run's id. The file appears only once it is whole."""
    if not history.has_checkpoints:
        raise LoopscopeError("This run is a recording, which has no checkpoints. Choose another run.")
    history.head()  # raises if it has no step
    if path.is_dir() or (path.exists() and path.stat().st_size):
        raise LoopscopeError(
            f"{path} exists, and may hold other threads, so it is kept. Choose another name."
        )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as folder:
            create_private_file(part := Path(folder, path.name))
            with closing(sqlite3.connect(part)) as connection:
                connection.execute("PRAGMA synchronous=OFF")
                _write(history, SqliteSaver(connection, serde=_AsItIs()))
            part.replace(path)
    except (OSError, sqlite3.Error) as error:
        raise LoopscopeError(
            f"Cannot write {path}: {error}. Free some space, or choose another path."
        ) from None


def _write(history: History, saver: Any) -> None:
    for request in stored_requests(history, OpaqueDecoder(), lambda share: None):
        if isinstance(request, PutCheckpoint):
            saver.put(request.parent.config, _Checkpoint(request), request.metadata, {})
        else:
            writes = [(write.channel, write.value) for write in request.writes]
            saver.put_writes(request.address.config, writes, request.task_id, request.task_path)
