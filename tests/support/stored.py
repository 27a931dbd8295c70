"""What is in a database of runs."""

import base64
import json
import random
import zlib
from pathlib import Path

from loopscope.history.journal import Journal
from loopscope.queries.runs import Runs
from loopscope.runtime.instruments.values import StreamValues
from loopscope.stores.database import Database
from loopscope.stores.locations import open_database
from loopscope.stores.lookup import run_in
from loopscope.stores.own.log import RunLog, WritesEntry
from loopscope.stores.own.parts import part_in
from loopscope.stores.own.schema import has_own_runs
from loopscope.stores.own.summaries import own_ids
from loopscope.stores.thread import StoredThread
from loopscope.values.joiner import joined


def list_threads(database, search="", **options):
    return list(Runs.in_database(database).listed(search, **options))


def list_runs(database):
    """Those that were stepped, newest first."""
    found = (run_in(database, one.thread_id) for one in list_threads(database))
    return sorted((run for run in found if run and run.stepped), key=lambda run: -run.created)


class Sent:
    """A stream's values, with a host that keeps what it is sent."""

    def __init__(self, *, is_a_programs=True):
        self.thread = StoredThread(open_database(None), "t")
        self.journal = Journal(self.thread)
        self.parts = []
        self.values = StreamValues(self._hear, is_a_programs=is_a_programs)
        self.packer = self.values.packer

    def _hear(self, event):
        self.parts += event.parts
        self.thread.take_parts(event.parts)

    def whole(self, blob):
        return joined(self.thread.parts, self.values.splitter.value(blob))

    def checkpoint(self, checkpoint):
        return self.whole(self.values.splitter.checkpoint(self.packer.checkpoint(checkpoint)))

    def blob(self, value):
        return self.whole(self.packer.blob(value))

    def request(self, messages):
        return json.loads(self.journal.body(self.values.messages(messages)))


def everything_in(folder, pattern="runs.sqlite*"):
    """The bytes of these files, and whatever a database of ours among them holds compressed."""
    files = [file for file in Path(folder).rglob(pattern) if file.is_file()]
    found = [file.read_bytes() for file in files]
    for file in (file for file, data in zip(files, list(found)) if data.startswith(b"SQLite format")):
        if has_own_runs(database := open_database(file, read_only=True)):
            found += [part_in(body) for (body,) in database.query("SELECT body FROM loopscope_parts")]
            packed = database.query(
                "SELECT body FROM loopscope_log UNION ALL SELECT body FROM loopscope_settings"
            )
            found += [zlib.decompress(body) for (body,) in packed]
        database.release()
    return b"".join(found)


def has_stored_writes(db, node):
    """Of that node, in any run."""
    database = db if isinstance(db, Database) else open_database(db, read_only=True)
    entries = (one for id in own_ids(database) for one in RunLog(database, id).new_entries())
    return any(isinstance(one, WritesEntry) and one.path.endswith(f", {node}") for one in entries)


def noise(size):
    """Text that takes its room, since it cannot be compressed."""
    return base64.b64encode(random.Random(size).randbytes(size)).decode()[:size]
