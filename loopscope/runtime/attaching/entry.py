"""Where a program's process meets Loopscope. Nothing that goes wrong here may reach the program.

This is imported in the middle of LangGraph's own import, so the rest of the runtime is imported only when a
graph is compiled or called.
"""

import os
import sys
import threading
from contextlib import suppress
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from loopscope.compat import hooks
from loopscope.compat.versions import why_too_old
from loopscope.records.attaching import CHANNEL_VARIABLE
from loopscope.records.errors import LoopscopeError, summary_of
from loopscope.records.version import VERSION

if TYPE_CHECKING:
    from loopscope.runtime.attaching.attachment import Attachment

_channel = os.environ.get(CHANNEL_VARIABLE, "")  # read once, because a test may empty the environment
_attachment: "Attachment | None" = None
_is_hooked = False
_lock = threading.RLock()


def say(text: str) -> None:
    with suppress(Exception):  # the program may have closed its stderr
        print(f"loopscope: {text}", file=sys.stderr, flush=True)


def hook_into(module: Any) -> None:
    global _is_hooked
    if not _is_hooked:
        _is_hooked = True
        hooks.hook(module, _make_loop, _compiled)


def use_channel(channel: str) -> None:
    """Record for another host from now on, or with an empty text for none."""
    global _channel, _attachment
    with _lock:
        old, _attachment, _channel = _attachment, None, channel
    if old:
        old.link.close()


def connected() -> "Attachment | None":
    return _attachment


def attachment() -> "Attachment | None":
    """It connects on first use. If that fails, the process goes on unrecorded."""
    global _channel, _attachment
    with _lock:
        if _channel and not _attachment:
            channel, _channel = _channel, ""  # meanwhile, something that is imported may compile a graph
            try:
                _attachment, _channel = _connected(channel), channel
            except Exception as error:
                cause = str(error) if isinstance(error, LoopscopeError) else summary_of(error)
                say(f"Process {os.getpid()} is not recorded. {cause}")
        return _attachment


def _connected(channel: str) -> "Attachment":
    release, token, address = channel.split(" ", 2)
    if release != VERSION:
        raise LoopscopeError(
            f"It has imported Loopscope {VERSION}. Use that one's `exec`, or install {release}."
        )
    if why := why_too_old(sys.version.split()[0], version("langgraph")):
        raise LoopscopeError(f"It {why}. Upgrade it.")
    if (monkey := sys.modules.get("gevent.monkey")) and monkey.is_anything_patched():
        raise LoopscopeError("gevent has patched its threads and sockets. Run it without gevent.")
    from loopscope.runtime.attaching.attachment import Attachment

    return Attachment(address, token, say)


def _make_loop(kind: Any, input: Any, **options: Any) -> Any:
    attached = attachment()
    return (attached and attached.observed_loop(kind, input, options)) or kind(input, **options)


def _compiled(graph: Any) -> None:
    if attached := attachment():
        attached.compiled(graph)


def _after_a_fork() -> None:
    """The child has none of the link's threads, and makes a link of its own when it needs one."""
    global _attachment, _lock
    old, _attachment, _lock = _attachment, None, threading.RLock()
    if old:
        old.link.forget()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_a_fork)
