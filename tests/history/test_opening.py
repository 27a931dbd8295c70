"""Wrong paths, wrong files and failing servers each get a message with the fix."""

import logging
import os
import shutil
import sqlite3
import tempfile
import traceback
from contextlib import closing, contextmanager
from pathlib import Path
from unicodedata import normalize

import pytest
from support.foreign import execute, read, record, their_saver
from support.postgres import free_port
from support.small_graphs import chain, wired
from support.stored import list_threads, noise

from loopscope import Debugger
from loopscope.model.errors import StorageError
from loopscope.privacy.policy import hide
from loopscope.stores.locations import from_any_folder, open_database


def test_a_wrong_path_is_not_created_by_reading(tmp_path):
    with pytest.raises(StorageError, match="There is no database file"):
        open_database(tmp_path / "typo.sqlite", read_only=True)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("read_only", [True, False])
def test_a_file_that_is_no_database_is_refused_and_kept(tmp_path, read_only):
    path = tmp_path / "notes.txt"
    path.write_text("my notes\n" * 50)
    with pytest.raises(StorageError, match="Choose a SQLite file"):
        open_database(path, read_only=read_only)
    assert path.read_text() == "my notes\n" * 50


@pytest.mark.parametrize("name", ["", "file/runs.sqlite"])
def test_a_path_that_cannot_hold_a_database_is_refused(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(StorageError, match="Cannot use"):
        open_database(tmp_path / name)


def test_a_path_may_hold_characters_that_mean_something_in_a_uri(tmp_path):
    path = str(tmp_path / "my runs?#%20é.sqlite")
    record(path, chain(), {"log": []})
    assert len(read(path).order) == len(read("sqlite:///" + path).order) == 5


def test_a_database_without_checkpoints_is_refused(db):
    execute(db, "CREATE TABLE customers (name TEXT)")
    with pytest.raises(StorageError, match="not a LangGraph checkpoint database"):
        open_database(db, read_only=True)


@pytest.mark.parametrize("read_only", [True, False])
def test_a_newer_format_is_refused(db, read_only):
    open_database(db).release()
    execute(db, "INSERT INTO loopscope_format VALUES (99)")
    with pytest.raises(StorageError, match="Upgrade Loopscope"):
        open_database(db, read_only=read_only)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://loopscope:s3cretword@127.0.0.1:{closed}/postgres",
        "postgresql://loopscope:s3cretword@127.0.0.1:{port}/postgres",
        "postgresql://loopscope@127.0.0.1:{port}/postgres?password=s3cretword",
        "postgresql://loopscope:s3cretword%zz@127.0.0.1:{port}/postgres",
        "postgresql://loopscope:{password}@127.0.0.1:{port}/missing",
        "mysql://loopscope:s3cretword@127.0.0.1:{closed}/runs",
        "postgresql+psycopg://loopscope:s3cretword@127.0.0.1:{port}/postgres",
        "postgresql+asyncpg://loopscope:s3cretword@127.0.0.1:{port}/postgres?statement_cache_size=0",
        "host=127.0.0.1 port={closed} password=s3cretword",
        "password = 'my s3cretword' host=127.0.0.1 port={port} user=loopscope",
        "host=127.0.0.1 port={closed} password=my s3cretword",
        "host=127.0.0.1 port={closed} password='s3cretword",
        "host=127.0.0.1;port={closed};password=s3cretword",
        "Host=127.0.0.1;Port={closed};Password=s3cretword",
        "Server=127.0.0.1;Port={closed};Pwd=s3cretword",
    ],
)
def test_a_server_that_cannot_be_used_never_shows_the_password(postgres_server, url, caplog):
    caplog.set_level(logging.DEBUG)
    url = url.format(closed=free_port(), port=postgres_server.port, password=postgres_server.password)
    with pytest.raises(StorageError, match=r"URL|connection string") as raised:
        open_database(url, read_only=True)
    shown = "".join(traceback.format_exception(raised.value)) + caplog.text
    assert "s3cretword" not in shown
    assert postgres_server.password not in shown


def test_the_label_of_a_server_hides_its_password(postgres_server, postgres_url):
    assert open_database(postgres_url).label == postgres_url.replace(postgres_server.password, "***")


def test_postgres_is_named_as_sqlalchemy_and_libpq_name_it(postgres_server, postgres_url, project):
    record(postgres_url, chain(), {"log": []})
    name, password = postgres_url.rpartition("/")[2], postgres_server.password
    keywords = f"host=127.0.0.1 port={postgres_server.port} dbname={name} user=loopscope password={password}"
    for address in [
        postgres_url.replace("postgresql:", "postgresql+psycopg:"),
        postgres_url.replace("postgresql:", "postgresql+asyncpg:") + "?ssl=disable",
        keywords,
        keywords.replace(password, f"'{password}'").replace("=", " = "),
    ]:
        history = read(from_any_folder(address))
        assert len(history.order) == 5
        assert name in history.database.label
        assert password not in history.database.label + hide(f"Cannot connect to {address}")
    with Debugger(chain(), keywords) as d:
        d.start({"log": []})
        assert d.run().values == {"log": ["a", "b", "c"]}
    assert list(Path.cwd().iterdir()) == []


def test_a_sqlite_path_is_named_apart_from_the_working_folder(project):
    for location in ("runs.sqlite", "sqlite:///runs.sqlite", "sqlite+aiosqlite:///runs.sqlite"):
        assert from_any_folder(location) == str(Path.cwd() / "runs.sqlite")


def test_search_ignores_case_in_any_alphabet_and_has_no_wildcards(db):
    ids = ["Ärger", normalize("NFD", "Ärger-2"), "Иван-1", "ΟΔΟΣ", "arger", "50%_[a-z]^*?.\\"]
    with their_saver(db) as saver:
        saver.setup()
    for id in ids:
        sql = "INSERT INTO checkpoints (thread_id, checkpoint_id, checkpoint) VALUES (?, '1', '{}')"
        execute(db, sql, [id])
    database = open_database(db, read_only=True)

    def found(search):
        return {one.thread_id for one in list_threads(database, search=search)}

    assert found("Ärger") == found("äRGER") == set(ids[:2])
    assert found("Иван-1") == found("иВАН") == {"Иван-1"}
    assert found("οδος") == {"ΟΔΟΣ"}
    for sign in "%_[]^*?.\\":
        assert found(sign) == {ids[-1]}
    assert (found(ids[-1]), found("[a-b]"), found("")) == ({ids[-1]}, set(), set(ids))


@contextmanager
def shut_out_of(folder):
    """Permissions do not bind root, so root is another user meanwhile."""
    is_root = os.geteuid() == 0
    folder.chmod(0o555)
    if is_root:
        os.setresuid(65534, 65534, 0)
    try:
        assert not os.access(folder, os.W_OK)
        yield
    finally:
        if is_root:
            os.setresuid(0, 0, 0)
        folder.chmod(0o755)


@pytest.mark.parametrize("endings", [[""], ["", "-wal"], ["", "-wal", "-shm"]], ids="".join)
def test_a_wal_file_is_read_and_followed_in_a_read_only_folder(tmp_path, endings):
    live = str(tmp_path / "live.sqlite")
    record(live, chain(), {"log": []})
    assert execute(live, "PRAGMA journal_mode") == [("wal",)]
    # Not under pytest's folder, which only its owner can enter.
    with tempfile.TemporaryDirectory() as name, closing(sqlite3.connect(live)) as program:
        if "-wal" in endings:  # while it has the file open, the second turn is only in the WAL
            program.execute("SELECT 1 FROM checkpoints").fetchall()
        record(live, chain(), {"log": []})
        folder, path = Path(name), f"{name}/copy.sqlite"
        for ending in endings:
            Path(shutil.copy(live + ending, path + ending)).chmod(0o644)
        before = {file: file.read_bytes() for file in folder.iterdir() if not file.name.endswith("-shm")}
        with shut_out_of(folder):
            history = read(path)
            assert history.snapshot(history.head()).values == {"log": ["a", "b", "c"] * 2}
        assert {file: file.read_bytes() for file in before} == before
        assert len(list(folder.iterdir())) == len(endings)

        if "-shm" not in endings:  # a reader without locks must notice a writer by itself
            record(path, chain(), {"log": []})
            with shut_out_of(folder):
                history.refresh()
                assert history.snapshot(history.head()).values == {"log": ["a", "b", "c"] * 3}
        history.database.release()


@pytest.mark.parametrize("is_async", [False, True])
def test_a_full_disk_loses_no_shown_step(tmp_path, is_async):
    path = tmp_path / "runs.sqlite"
    graph = wired(
        "START>a>big>c", is_async=is_async, big=lambda state: {"log": ["x" + noise(500_000)]}
    ).compile()
    with Debugger(graph, path) as d:
        d.start({"log": []})
        shown = d.step()
        # SQLite reports its page limit exactly as it does a full disk.
        d._database.query("PRAGMA max_page_count = 40")
        stop = d.step()
        assert (stop.reason, stop.checkpoint_id) == ("error", shown.checkpoint_id)
        assert "Free some disk space" in str(stop.error)
        d._database.query("PRAGMA max_page_count = 100000")
        assert [entry[0] for entry in d.run().values["log"]] == ["a", "x", "c"]


def test_a_locked_database_is_reported_before_any_node_runs(tmp_path, monkeypatch):
    monkeypatch.setattr("loopscope.stores.sqlite.BUSY_SECONDS", 0.05)
    effects, path = [], tmp_path / "runs.sqlite"
    with Debugger(chain(effects), path) as d:
        d.start({"log": []})
        d.step()
        with closing(sqlite3.connect(path)) as other:
            other.execute("BEGIN EXCLUSIVE")
            with pytest.raises(StorageError, match="Close the program that holds the lock"):
                d.step()
        assert d.run().values["log"] == effects == ["a", "b", "c"]


def test_a_corrupt_database_says_how_to_salvage_it(tmp_path):
    path = tmp_path / "runs.sqlite"
    with Debugger(chain(), path) as d:
        thread_id = d.start({"log": []}).thread_id
    data = path.read_bytes()
    path.write_bytes(data[:4096] + b"\xff" * (len(data) - 4096))
    with pytest.raises(StorageError, match=r"\.recover"), Debugger(chain(), path) as d:
        d.open(thread_id)


def test_a_postgres_restart_while_paused_goes_unnoticed(postgres_server, postgres_url):
    effects = []
    with Debugger(chain(effects), postgres_url) as d, Debugger(chain(), postgres_url) as other:
        d.start({"log": []})
        stop = d.step()
        postgres_server.restart()
        assert d.step().values["log"] == effects == ["a", "b"]
        other.open(stop.thread_id)
        with pytest.raises(ValueError, match="Another Loopscope is driving"):
            other.step()


@pytest.mark.parametrize("is_async", [False, True])
def test_postgres_going_down_in_mid_step_loses_no_shown_step(postgres_server, postgres_url, is_async):
    outages = [postgres_server.stop]

    def outage(state):
        if outages:
            outages.pop()()
        return {"log": ["b"]}

    with Debugger(wired("START>a>b>c", is_async=is_async, b=outage).compile(), postgres_url) as d:
        d.start({"log": []})
        shown = d.step()
        try:
            stop = d.run()
            with pytest.raises(StorageError, match="Check that the server is running"):
                d.step()
        finally:
            postgres_server.start()
        assert (stop.reason, stop.checkpoint_id) == ("error", shown.checkpoint_id)
        assert "Check that the server is running" in str(stop.error)
        assert d.run().values == {"log": ["a", "b", "c"]}
