"""Behind PgBouncer in transaction mode, Loopscope leaves nothing in the sessions that others share."""

import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from support.foreign import execute, read, record
from support.postgres import find_pgbouncer
from support.small_graphs import PATIENCE, chain, walk
from support.stored import list_threads

from loopscope import Debugger
from loopscope.model.errors import StorageError
from loopscope.stores.locations import open_database

LOCKS = "SELECT pid FROM pg_locks WHERE locktype = 'advisory'"
HERE = " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"


@pytest.fixture
def pooled(postgres_server, postgres_url):
    """Gives the URL of that database through a pool of so many server connections."""
    if not (program := find_pgbouncer()):
        pytest.skip("pgbouncer is neither on the PATH nor in /usr/sbin")
    with ExitStack() as poolers:
        yield lambda size: poolers.enter_context(
            postgres_server.behind_pgbouncer(program, postgres_url, pool_size=size)
        )


def holders(url):
    return [pid for (pid,) in execute(url, LOCKS + HERE)]


def wait_for_no_locks(url):
    """The server drops a lock a moment after its connection has gone."""
    deadline = time.monotonic() + PATIENCE
    while holders(url):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_program_goes_on_writing_through_the_connection_that_was_read_from(pooled, postgres_url):
    record(postgres_url, chain(), {"log": []})
    url = pooled(1)
    session = "SELECT pg_backend_pid(), array_agg(name) FROM pg_settings WHERE source = 'session'"
    before = execute(url, session)

    history = read(url)
    for _ in range(7):  # psycopg would by then have prepared these statements
        assert [one.thread_id for one in list_threads(history.database)] == ["t"]
    assert history.snapshot(history.head()).values == {"log": ["a", "b", "c"]}
    with pytest.raises(StorageError, match="read-only transaction"):
        history.database.query("DELETE FROM checkpoints RETURNING 1")

    execute(url, "CREATE TABLE orders (id INTEGER)")
    assert execute(url, "INSERT INTO orders VALUES (1) RETURNING id") == [(1,)]
    assert execute(url, session) == before
    assert execute(url, "SELECT name FROM pg_prepared_statements") == []
    assert len(read(url).order) == 5


def test_one_debugger_drives_a_run_at_a_time_and_no_lock_stays_in_the_pool(pooled, postgres_url):
    url, effects = pooled(3), []
    with Debugger(chain(effects), url) as other:
        with Debugger(chain(effects), url) as first:
            thread_id = first.start({"log": []}).thread_id
            first.step()
            other.open(thread_id)
            with pytest.raises(ValueError, match="Another Loopscope is driving"):
                other.step()
            # Its transaction stays open, and must not keep VACUUM from the program's tables.
            [holder] = holders(postgres_url)
            oldest = "SELECT backend_xmin, backend_xid FROM pg_stat_activity WHERE pid = ?"
            assert execute(postgres_url, oldest, [holder]) == [(None, None)]
        assert holders(postgres_url) == []
        assert walk(other.step)[-1].values["log"] == effects == ["a", "b", "c"]
    assert holders(postgres_url) == []


def test_a_lock_that_went_with_its_connection_is_taken_again_unless_another_has_it(pooled, postgres_url):
    url = pooled(3)
    ours, theirs = open_database(url), open_database(url)

    def cut():
        execute(postgres_url, "SELECT pg_terminate_backend(?, 5000)", holders(postgres_url))
        execute(url, "SELECT 1")  # by its answer, the pooler has hung up on us too

    assert ours.try_lock("run")
    cut()
    ours.check_writable()
    assert theirs.try_lock("run") is None
    cut()
    unlock = theirs.try_lock("run")
    with pytest.raises(StorageError, match="Another Loopscope took this run"):
        ours.check_writable()
    unlock()


def test_the_lock_of_a_killed_process_does_not_stay_in_the_pool(pooled, postgres_url):
    url = pooled(3)
    code = (
        "from loopscope.stores.locations import open_database;"
        "database = open_database(input()); print(bool(database.try_lock('run')), flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        print(url, file=process.stdin, flush=True)
        assert process.stdout.readline() == "True\n"
        assert (database := open_database(url)).try_lock("run") is None
        process.kill()
    wait_for_no_locks(postgres_url)
    assert database.try_lock("run")
