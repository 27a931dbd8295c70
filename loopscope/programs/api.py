"""`loopscope.attach()`. It runs in the user's program, so it imports nothing of the host's.

The page and the database are in a process of their own. That keeps Streamlit out of the program, and lets
the page outlast it.
"""

import atexit
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from typing import Any

from loopscope.model.errors import LoopscopeError
from loopscope.model.program_messages import CHANNEL_VARIABLE, SetPause
from loopscope.programs.environment import attaching_variables
from loopscope.runtime.attach import entry
from loopscope.runtime.attach.notes import say
from loopscope.runtime.loader.user_code import import_module

LINGER_MINUTES = 10  # how long the page stays once the program has ended and no browser shows it
_STORE_SECONDS = 30.0


@dataclass(frozen=True)
class _Host:
    process: "subprocess.Popen[bytes]"  # it takes the end of its stdin for the end of the program
    url: str
    channel: str


_hosts: dict[str | None, _Host] = {}  # by database. A notebook's cell may be run again and again


class Attached:
    """Ends the recording when its `with` block is left. The page stays."""

    def __init__(self, url: str, before: dict[str, str | None] | None, pauses: bool) -> None:
        self.url = url
        self._pauses = pauses
        self._before = before  # the variables that were replaced, or None if nothing was

    def __repr__(self) -> str:
        return f"<Loopscope at {self.url}>"

    def __enter__(self) -> "Attached":
        return self

    def __exit__(self, *exception: object) -> None:
        before, self._before = self._before, None
        if self._pauses:
            _set_pause(False)
        _store_all()
        if before is not None:
            entry.use_channel(before[CHANNEL_VARIABLE] or "")
            for name, value in before.items():
                os.environ.pop(name, None)
                os.environ.update({} if value is None else {name: value})


def attach(pause: bool = False, db: "str | os.PathLike[str] | None" = None) -> Attached:
    """Record each graph that this program calls from now on, and print the address of the page.

    With `pause`, each call waits before its first node. `db` is a SQLite path or a postgresql:// URL.
    """
    if "loopscope.runtime.worker" in sys.modules:  # the script is being loaded, to step a copy of its run
        return Attached("", None, False)
    import_module(entry.LANGGRAPH)
    entry.hook_into_langgraph()
    before, ours = None, [host.channel for host in _hosts.values()]
    if os.environ.get(CHANNEL_VARIABLE, "") in ("", *ours) or not _is_connected():
        channel = _host_for(None if db is None else os.fspath(db)).channel
        variables = attaching_variables(os.environ, channel)  # for the processes that it starts
        before = {name: os.environ.get(name) for name in variables}
        os.environ.update(variables)
        _store_all()
        entry.use_channel(channel)
    elif db is not None:
        say("This program is recorded already, so attach() does not use its db.")
    if not (_is_connected() and (attachment := entry.attachment())):
        raise LoopscopeError("Loopscope could not attach. The line on stderr says why.")
    was_pausing = attachment.link.policy.pause and before is None
    if pause or before is not None:  # under `exec`, its own --pause stays
        _set_pause(pause)
    attachment.list_global_graphs()
    url = attachment.link.policy.url
    if url:
        print(f"Loopscope is at {url}", file=sys.stderr, flush=True)
    return Attached(url, before, pause and not was_pausing)


def _is_connected() -> bool:
    attachment = entry.attachment()
    if attachment:
        attachment.link.policy_is_known.result()
        attachment.link.send_the_rest()
    return attachment is not None and attachment.link.is_open


def _set_pause(on: bool) -> None:
    if attachment := entry.attachment():
        attachment.link.send(0, SetPause(on))
        attachment.link.sync(_STORE_SECONDS)


@atexit.register
def _store_all() -> None:
    if attachment := entry.connected():
        attachment.link.sync(_STORE_SECONDS)


def _host_for(db: str | None) -> _Host:
    if db not in _hosts or _hosts[db].process.poll() is not None:
        _hosts[db] = _start_host(db)
    return _hosts[db]


def _start_host(db: str | None) -> _Host:
    # It holds none of the program's streams, and Ctrl-C is not for it. A URL may hold a password, so the
    # database is not named on its command line.
    process: Any = subprocess.Popen(
        [sys.executable, "-P", "-m", "loopscope.cli.beside"],
        env={name: value for name, value in os.environ.items() if name != CHANNEL_VARIABLE},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    process.stdin.write(json.dumps(db).encode() + b"\n")
    process.stdin.flush()
    with process.stdout:
        answer = json.loads(process.stdout.readline() or "{}")
    if "url" not in answer:
        process.communicate()
        raise LoopscopeError(answer.get("error") or "The page did not start. Run `loopscope` to see why.")
    return _Host(process, answer["url"], answer["channel"])
