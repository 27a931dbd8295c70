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

    for owner, names, address_in in (
        (socket.socket, ("connect", "connect_ex", "sendto"), last),
        (socket.socket, ("send", "sendall"), peer),
        (ssl.SSLSocket, ("send", "write"), peer),
        (socket, ("getaddrinfo",), looked_up),
    ):
        for name in names:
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
        return f"{name}:{port}"
    for proxy in getproxies().values():
        with suppress(ValueError):
            parts = urlsplit(proxy if "://" in proxy else f"//{proxy}")
            if str(parts.port) == str(port) and _is_here(parts.hostname or ""):
                return f"the proxy at {name}:{port}"
    return ""


def _is_here(name: str) -> bool:
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return name.lower() == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified
