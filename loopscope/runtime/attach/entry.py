"""Where a program's process meets Loopscope. Nothing that goes wrong here may reach the program.

The rest of the runtime is imported along with LangGraph. Later, that could be on the program's event loop.
"""

import os
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from loopscope.compat import patches
from loopscope.compat.versions import why_too_old
from loopscope.model.errors import LoopscopeError
from loopscope.model.program_messages import CHANNEL_VARIABLE, Meeting
from loopscope.model.version import VERSION
from loopscope.runtime.attach.notes import Notes, say

if TYPE_CHECKING:
    from loopscope.runtime.attach.attachment import Attachment

LANGGRAPH = "langgraph.pregel"  # the module whose import is waited for

# Read once, because a test may empty the environment.
_meeting = Meeting.of(os.environ.get(CHANNEL_VARIABLE, ""))
_notes = _meeting and Notes(_meeting)
_attachment: "Attachment | None" = None
_attach: "Callable[[Meeting, Notes], Attachment] | None" = None  # once LangGraph is patched
_is_hooked = False
_lock = threading.RLock()


def hook_into_langgraph(*, saw_imports: bool = False) -> None:
    global _is_hooked, _attach
    if _is_hooked:
        return
    _is_hooked = True
    patches.listeners.append(_explain)
    if _meeting and _notes:
        _notes.leave(_meeting.saw_langgraph)
    with patches.ability("Recording and pausing are off, and the program runs as without Loopscope."):
        from langgraph.version import __version__

        if why := why_too_old(sys.version.split()[0], __version__):
            _explain(f"A process is not recorded. It {why}. Upgrade it.")
            return
        from loopscope.compat import loops
        from loopscope.runtime.attach.attachment import Attachment
        from loopscope.runtime.outside import hooks
        from loopscope.runtime.outside.readings import PROCESS

        loops.hear_of_loops(_loop_made)
        hooks.listen()  # now, for what the program reads as it is imported
        PROCESS.notes_imports, PROCESS.saw_imports = True, saw_imports
        _attach = Attachment
        with patches.ability("A graph is listed only once it is called, so its first call cannot be held."):
            loops.hear_of_graphs(_compiled)


def use_channel(channel: str) -> None:
    """Record for another host from now on, or with an empty text for none."""
    global _meeting, _notes, _attachment
    with _lock:
        old, _attachment, _meeting = _attachment, None, Meeting.of(channel)
        _notes = _meeting and Notes(_meeting)
    if old:
        old.link.close()


def connected() -> "Attachment | None":
    return _attachment


def attachment() -> "Attachment | None":
    """It connects on first use. If that fails, the process goes on unrecorded."""
    global _meeting, _attachment
    with _lock:
        if _meeting and _notes and _attach and not _attachment:
            try:
                _check_can_record(_meeting)
                _attachment = _attach(_meeting, _notes)
            except Exception as error:
                _meeting = None
                cause = str(error) if isinstance(error, LoopscopeError) else patches.cause_of(error)
                _explain(f"A process is not recorded. {cause}")
        return _attachment


def _check_can_record(meeting: Meeting) -> None:
    if meeting.release != VERSION:
        raise LoopscopeError(
            f"It has imported Loopscope {VERSION}. Use that one's `exec`, or install {meeting.release}."
        )
    if (monkey := sys.modules.get("gevent.monkey")) and monkey.is_anything_patched():
        raise LoopscopeError("gevent has patched its threads and sockets. Run it without gevent.")


def _explain(why: str) -> None:
    _notes.explain(why) if _notes else say(why)


def _loop_made(loop: Any) -> None:
    with patches.ability("A call of a graph is neither recorded nor held."):
        if attached := attachment():
            attached.observe(loop)


def _compiled(graph: Any) -> None:
    with patches.ability("A graph is listed only once it is called."):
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
