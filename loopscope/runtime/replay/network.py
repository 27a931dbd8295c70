"""Refuses connections to other hosts, for the code that a replay runs and no other.

It sees what goes through Python's sockets. A driver that connects from C, and a subprocess, pass it.
"""

import ipaddress
import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies

# Each says whether it refuses an address that the current thread has named.
Guard = Callable[[str], bool]
guards: list[Guard] = []


class Offline(ConnectionRefusedError):
    pass


@contextmanager
def refusing_on_this_thread() -> Iterator[None]:
    """For while a target is imported."""
    thread = threading.current_thread()
    watch_sockets()
    guards.append(guard := lambda address: threading.current_thread() is thread)
    try:
        yield
    finally:
        guards.remove(guard)


@cache
def watch_sockets() -> None:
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
            setattr(owner, name, _checked(getattr(owner, name), address_in))


def _checked(function: Any, address_in: Callable[..., Any]) -> Any:
    @wraps(function)
    def checking(*given: Any, **named: Any) -> Any:
        address = None
        if guards:
            with suppress(OSError):  # it is not connected, as the call itself will say
                address = address_in(*given, **named)
        elsewhere = _elsewhere(*address[:2]) if isinstance(address, tuple) else ""
        if elsewhere and any(guard(elsewhere) for guard in list(guards)):
            raise Offline(f"A replay is offline, so the connection to {elsewhere} was refused")
        return function(*given, **named)

    return checking


def _elsewhere(host: Any, port: Any) -> str:
    """Empty for this machine, unless the port is that of a proxy."""
    name = host.decode(errors="replace") if isinstance(host, bytes) else str(host or "localhost")
    if not _is_here(name):
        return name if port is None else f"{name}:{port}"
    for proxy in () if port is None else getproxies().values():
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
