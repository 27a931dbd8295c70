"""Asks the operating system whose a connection to the page is. Only Linux tells."""

import os
import socket
import struct
from ipaddress import ip_address

# From linux/netlink.h, linux/sock_diag.h and linux/inet_diag.h. Reading /proc/net/tcp gives the same, but
# goes through every socket of the machine, which takes too long to do for each click.
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _REQUEST, _ESTABLISHED = 4, 20, 1, 1
_HEADER = struct.Struct("=IHHII")  # length, type, flags, sequence, sender
_QUESTION = struct.Struct("=BBxxI")  # family, protocol, states
_SOCKET = struct.Struct("!HH16s16s4x8s")  # its port, the other's, its address, the other's, a cookie
_ANSWER = struct.Struct(f"=xBxx{_SOCKET.size}x12xI")  # state, user
_ANY_COOKIE = b"\xff" * 8

Address = tuple[str, int]


def user_of(client: Address | None, server: Address | None) -> int | None:
    """The id of the user whose socket on this machine is the client. None if that cannot be known."""
    if not (client and server and hasattr(socket, "AF_NETLINK")):
        return None
    try:
        theirs, ours = ip_address(client[0]), ip_address(server[0])
        family = socket.AF_INET if theirs.version == 4 else socket.AF_INET6
        question = _QUESTION.pack(family, socket.IPPROTO_TCP, 1 << _ESTABLISHED)
        question += _SOCKET.pack(client[1], server[1], theirs.packed, ours.packed, _ANY_COOKIE)
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
            kernel.setblocking(False)  # it has answered by the time that the question is sent
            kernel.send(
                _HEADER.pack(_HEADER.size + len(question), _SOCK_DIAG_BY_FAMILY, _REQUEST, 0, 0) + question
            )
            answer = kernel.recv(8192)
        state, user = _ANSWER.unpack_from(answer, _HEADER.size)
    except (OSError, ValueError, struct.error):
        return None
    # A socket that has been closed is shown as root's, and a listening one answers for any on its port.
    is_known = _HEADER.unpack_from(answer)[1] == _SOCK_DIAG_BY_FAMILY and state == _ESTABLISHED
    return int(user) if is_known and theirs.is_loopback else None


def own_user() -> int | None:
    return os.geteuid() if hasattr(os, "geteuid") else None
