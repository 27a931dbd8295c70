"""A real Postgres server in a temporary folder, and a real PgBouncer in front of it."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any


def find_programs() -> Path | None:
    """The folder that holds initdb and pg_ctl. Debian keeps it off the PATH."""
    packaged = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda p: float(p.parts[-3]))
    found = packaged[-1] if packaged else shutil.which("initdb")
    return Path(found).resolve().parent if found else None


def find_pgbouncer() -> str | None:
    """Debian keeps it off an ordinary user's PATH."""
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _wait_for_port(port: int, process: subprocess.Popen[bytes]) -> None:
    while process.poll() is None:
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.01)
    raise RuntimeError(f"{process.args} ended with status {process.returncode}")


class PostgresServer:
    def __init__(self, programs: Path) -> None:
        self.password = "pw" + secrets.token_hex(8)
        self.port = free_port()
        self._programs = programs
        # Not under pytest's folder, which only its owner can enter.
        self._folder = Path(tempfile.mkdtemp(prefix="loopscope-postgres-"))
        self._identity: dict[str, Any] = {}
        (self._folder / "password").write_text(self.password)
        if os.geteuid() == 0:  # Postgres and PgBouncer refuse to run as root
            import pwd

            nobody = pwd.getpwnam("nobody")
            self._identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (self._folder, self._folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        login = ["--username=loopscope", "--pwfile=password", "--auth=scram-sha-256"]
        self._call("initdb", *login, "--encoding=UTF8", "--locale=C", "--no-sync")

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://loopscope:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self) -> str:
        import psycopg

        name = "test_" + uuid.uuid4().hex
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self) -> None:
        options = f"-h 127.0.0.1 -p {self.port} -c unix_socket_directories= -c fsync=off"
        self._call("pg_ctl", "start", "--wait", "--log=log", "-o", options)

    def stop(self) -> None:
        self._call("pg_ctl", "stop", "--wait", "--mode=fast")

    def restart(self) -> None:
        self.stop()
        self.start()

    @contextmanager
    def behind_pgbouncer(self, program: str, url: str, *, pool_size: int) -> Iterator[str]:
        """The URL of the same database through a pooler in transaction mode."""
        port, users, settings = free_port(), self._folder / "users", self._folder / "pgbouncer.ini"
        users.write_text(f'"loopscope" "{self.password}"\n')
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = plain\nauth_file = {users}\n"
            f"pool_mode = transaction\ndefault_pool_size = {pool_size}\n"
        )
        for path in (users, settings):
            path.chmod(0o644)
        with subprocess.Popen([program, "--quiet", settings], **self._identity) as pooler:
            try:
                _wait_for_port(port, pooler)
                yield url.replace(f":{self.port}/", f":{port}/")
            finally:
                pooler.kill()

    def remove(self) -> None:
        if (self._folder / "data" / "postmaster.pid").exists():
            self._call("pg_ctl", "stop", "--wait", "--mode=immediate")
        shutil.rmtree(self._folder)

    def _call(self, program: str, *arguments: str) -> None:
        done = subprocess.run(
            [self._programs / program, "--pgdata=data", *arguments],
            cwd=self._folder,
            capture_output=True,
            text=True,
            **self._identity,
        )
        if done.returncode:
            raise RuntimeError(f"{program} failed: {done.stdout}{done.stderr}")
