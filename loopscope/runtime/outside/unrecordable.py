"""What cannot be recorded: a subprocess, a database driver, and a socket that no HTTP client speaks for.

A task that uses one has that noted. In a replay, a guard may refuse it.
"""

import inspect
import ipaddress
import os
import re
import socket
import ssl
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial, wraps
from pathlib import PurePath
from types import FrameType
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies

from loopscope.compat.patches import ability, set_on_builtin_type
from loopscope.model.outcomes import Reach
from loopscope.runtime.imports import after_import
from loopscope.runtime.instruments.scopes import current_scope
from loopscope.runtime.outside.callers import Origin, is_a_trial, is_only_machinery, origin_of
from loopscope.runtime.outside.readings import PROCESS, note_unrecorded

guards: list[Callable[[str, Reach], bool]] = []  # each says whether it refuses what the current thread does
_READING_SQL = re.compile(
    r"\s*(select|pragma|explain|begin|commit|rollback|with(?!.*\b(insert|update|delete|replace into)\b))",
    re.IGNORECASE | re.DOTALL,
)
_of_clients: set[Any] = set()  # the addresses that HTTP clients have connected to


class Offline(ConnectionRefusedError):
    pass


@contextmanager
def refusing_on_this_thread() -> Iterator[None]:
    """Connections to other hosts, for while a target is imported."""
    thread = threading.current_thread()
    guards.append(guard := lambda what, reach: reach == "remote" and threading.current_thread() is thread)
    try:
        yield
    finally:
        guards.remove(guard)


def listen() -> None:
    with ability("A replay cannot refuse connections or subprocesses."):
        _watch_sockets()
        _watch_processes()
    for name, watch in (
        ("sqlite3", _watch_sqlite),
        ("psycopg", _watch_psycopg),
        ("psycopg2", _watch_psycopg2),
    ):
        after_import(name, partial(_watch_a_driver, watch))


def _use(what: str, reach: Reach, caller: FrameType) -> None:
    """What is on this machine counts only if the user's code is behind it."""
    is_the_users = not is_only_machinery(caller) and (
        note_unrecorded(what, caller, also_at_import=reach == "remote") or _is_a_strays(caller)
    )
    if is_the_users or (reach == "remote" and (current_scope() or origin_of(caller) is not Origin.ASIDE)):
        _check(what, reach)


def _is_a_strays(caller: FrameType) -> bool:
    return current_scope() is None and origin_of(caller) is Origin.THREAD


def _check(what: str, reach: Reach) -> None:
    if not is_a_trial.get() and (any(guard(what, reach) for guard in list(guards)) or _outlives_a_replay()):
        raise Offline(f"A replay runs nothing real, so {what} was refused")


def _outlives_a_replay() -> bool:
    scope = current_scope()
    return bool(scope and scope.recorder.outcomes and scope.recorder.outcomes.is_over_for(scope))


def check_a_request(url: str, caller: FrameType) -> None:
    """One that is not recorded, and so cannot be served."""
    if current_scope() or _is_a_strays(caller):
        host = urlsplit(url).hostname or ""
        _check(f"a request to {host}", "local" if _is_here(host) else "remote")


def check_a_request_of_an_import(url: str) -> None:
    """One that was not recorded. Where none could have been, this machine is let through."""
    host = urlsplit(url).hostname or ""
    _check(
        f"a request to {host}", "local" if _is_here(host) and not PROCESS.has_imports_to_serve else "remote"
    )


def _may_matter() -> bool:
    return bool(guards or current_scope() or not PROCESS.has_run_a_graph)


def _before(function: Any, hear: Callable[..., None]) -> Any:
    """`hear` is given the caller's frame, and then the arguments."""

    def tell(caller: FrameType, given: Any, named: Any) -> None:
        try:
            hear(caller, *given, **named)
        except Offline:
            raise
        except Exception:  # the function itself says what is wrong with the arguments
            pass

    def plain(*given: Any, **named: Any) -> Any:
        if _may_matter():
            tell(sys._getframe(1), given, named)
        return function(*given, **named)

    async def in_a_coroutine(*given: Any, **named: Any) -> Any:
        if _may_matter():
            tell(sys._getframe(1), given, named)
        return await function(*given, **named)

    return wraps(function)(in_a_coroutine if inspect.iscoroutinefunction(function) else plain)


def _watch_processes() -> None:
    def starts(caller: FrameType, command: Any) -> None:
        is_one_text = isinstance(command, str | bytes | os.PathLike)
        program = os.fsdecode(command).split()[0] if is_one_text else os.fsdecode(command[0])
        _use(f"a subprocess ({PurePath(program).name})", "local", caller)

    popen: Any = subprocess.Popen
    popen._execute_child = _before(popen._execute_child, lambda caller, _, args, *more: starts(caller, args))
    os.system = _before(os.system, starts)
    after_import("multiprocessing.process", _watch_multiprocessing)


def _watch_multiprocessing(module: Any) -> None:
    def starts(caller: FrameType, process: Any) -> None:
        _use("another process", "local", caller)

    module.BaseProcess.start = _before(module.BaseProcess.start, starts)


def _watch_a_driver(watch: Callable[[Any], None], module: Any) -> None:
    with ability(f"A replay cannot refuse what is done through {module.__name__}."):
        watch(module)


def _watch_sqlite(sqlite: Any) -> None:
    """A read does no harm, and neither does anything in memory."""
    execute, connect = sqlite.Cursor.execute, sqlite.connect
    files: dict[int, str] = {}  # by the id of each connection, which can have no weak reference

    @wraps(connect)
    def connecting(database: Any, *more: Any, **named: Any) -> Any:
        connection, name = connect(database, *more, **named), os.fsdecode(database)
        files[id(connection)] = "" if ":memory:" in name or "mode=memory" in name else name.partition("?")[0]
        return connection

    def file_of(connection: Any) -> str:
        if id(connection) in files:
            return files[id(connection)]
        (cursor := sqlite.Cursor(connection)).row_factory = None
        return os.fsdecode(execute(cursor, "PRAGMA database_list").fetchall()[0][2])

    def runs(caller: FrameType, subject: Any, sql: str, *more: Any, is_a_script: bool = False) -> None:
        if not current_scope() or origin_of(caller) is Origin.ASIDE:
            return
        if file := file_of(getattr(subject, "connection", subject)):
            what = f"the SQLite database {PurePath(file).name}"
            if _READING_SQL.match(sql) and not is_a_script:
                note_unrecorded(what, caller)
            else:
                _use(what, "local", caller)

    sqlite.connect = sqlite.dbapi2.connect = connecting
    for kind in (sqlite.Connection, sqlite.Cursor):
        for name in ("execute", "executemany", "executescript"):
            hear = partial(runs, is_a_script=name == "executescript")
            set_on_builtin_type(kind, name, _before(vars(kind)[name], hear))


def _uses_postgres(caller: FrameType, *given: Any, **named: Any) -> None:
    _use("a Postgres database", "local", caller)


def _watch_psycopg(psycopg: Any) -> None:
    for kind in (psycopg.Connection, psycopg.AsyncConnection):
        kind.wait = _before(kind.wait, _uses_postgres)  # which every statement goes through


def _watch_psycopg2(psycopg2: Any) -> None:
    cursor = psycopg2.extensions.cursor
    for name in ("execute", "executemany", "callproc", "copy_expert", "copy_from"):
        set_on_builtin_type(cursor, name, _before(vars(cursor)[name], _uses_postgres))


def _watch_sockets() -> None:
    def last(*given: Any, **named: Any) -> Any:
        return given[-1]

    def peer(connection: socket.socket, *given: Any, **named: Any) -> Any:
        return connection.getpeername()  # a client keeps its connections open between runs

    def looked_up(host: Any = None, port: Any = None, *given: Any, **named: Any) -> Any:
        return host, port

    def only_a_host(host: Any = None) -> Any:
        return host, None

    def to_be_named(address: Any = None, flags: int = 0) -> Any:
        return None if flags & socket.NI_NUMERICHOST else address

    def fourth_or_peer(connection: socket.socket, *given: Any) -> Any:
        return given[3] if given[3:] and given[3] is not None else peer(connection)

    for owner, names, address_in in (
        (socket.socket, ("connect", "connect_ex", "sendto"), last),
        (socket.socket, ("send", "sendall", "sendfile"), peer),
        (socket.socket, ("sendmsg",), fourth_or_peer),
        (ssl.SSLSocket, ("send", "write"), peer),
        (socket, ("getaddrinfo",), looked_up),
        (socket, ("gethostbyname", "gethostbyname_ex", "gethostbyaddr"), only_a_host),
        (socket, ("getnameinfo",), to_be_named),
    ):
        for name in filter(dir(owner).__contains__, names):  # Windows has no sendmsg
            setattr(owner, name, _before(getattr(owner, name), partial(_reaches, name, address_in)))


def _reaches(name: str, address_in: Callable[..., Any], caller: FrameType, *given: Any, **named: Any) -> None:
    address, scope = address_in(*given, **named), current_scope()
    if isinstance(address, str | bytes) and address:
        host, port, elsewhere = PurePath(os.fsdecode(address)).name, None, ""
    elif isinstance(address, tuple):
        (host, port), elsewhere = address[:2], _elsewhere(*address[:2])
    else:
        return
    is_a_lookup, is_sending = name.startswith("get"), name.startswith(("send", "write")) and name != "sendto"
    if scope and scope.is_in_a_call and not is_a_lookup:
        _of_clients.add((host, port))
    if (is_sending and not scope and not elsewhere) or (is_a_lookup and not elsewhere):
        return  # a server in this process answers, or this machine's own name is looked up
    if is_sending and (host, port) in _of_clients:  # aiohttp sends a request once its call has ended
        return
    where = elsewhere or ":".join(str(part) for part in (host, port) if part is not None)
    _use(f"a connection to {where}", "remote" if elsewhere else "local", caller)


def _elsewhere(host: Any, port: Any) -> str:
    """Empty for this machine, unless the port is that of a proxy."""
    name = host.decode(errors="replace") if isinstance(host, bytes) else str(host or "localhost")
    if not _is_here(name):
        return name if port is None else f"{name}:{port}"
    for proxy in getproxies().values() if guards and port is not None else ():
        with suppress(ValueError):
            parts = urlsplit(proxy if "://" in proxy else f"//{proxy}")
            if str(parts.port) == str(port) and _is_here(parts.hostname or ""):
                return f"the proxy at {name}:{port}"
    return ""


def _is_here(name: str) -> bool:
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return name.lower() in ("localhost", socket.gethostname().lower())  # getfqdn() looks that up
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified
