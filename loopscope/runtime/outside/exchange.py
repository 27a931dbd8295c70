"""One HTTP request of a task, until its caller has read the reply. It reads nothing ahead of the caller."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from loopscope.runtime.outside.calls import OutsideCall, place_of_a_call
from loopscope.runtime.outside.import_requests import ImportRequest
from loopscope.runtime.outside.readings import PROCESS, notebook_of
from loopscope.runtime.outside.unrecordable import check_a_request, guards
from loopscope.values.http import MOST_BYTES, Headers, reply_data, request_data

Request = tuple[str, str, Headers, bytes | None]  # its method, URL, headers and body
Reply = tuple[int, str | None, Headers, bytes]  # its status, reason, headers and body


class Exchange:
    """Owns the bytes that have come so far."""

    def __init__(self, call: OutsideCall | ImportRequest) -> None:
        self.call = call
        self._pieces: list[bytes] = []
        self._size = 0
        self._last = 0.0
        self._reply_of: Callable[[bytes], Reply] | None = None

    @classmethod
    def begin(cls, caller: FrameType, request: Callable[[], Request]) -> "Exchange | None":
        """None for a request that is part of a model's call or the like, or of no task and no import."""
        scope, is_inner = place_of_a_call(caller)
        is_an_imports = scope is None and notebook_of(caller)[0] is PROCESS.imports
        if is_inner or not (scope or is_an_imports):
            if guards:
                check_a_request(request()[1], caller)
            return None
        try:
            method, url, headers, body = request()
            is_unread = body is None or len(body) > MOST_BYTES
            asked = request_data(method, url, headers, None if is_unread else body)
        except Exception:  # the client says what is wrong with it
            return None
        name = f"{asked['method']} {asked['url']}"
        call = OutsideCall(scope, None, asked, kind="http", name=name) if scope else ImportRequest(asked)
        if is_unread:
            call.note_unrecorded("the body")
        return cls(call)

    def served(self, reply: dict[str, Any]) -> dict[str, Any]:
        self._end(reply)
        return reply

    def listen(self, reply_of: Callable[[bytes], Reply]) -> None:
        """If its client does not say when the reply has ended, that is done with its tool or task."""
        self._reply_of, self._last = reply_of, time.time()
        self.call.when_its_task_ends(self.finish)

    def add(self, piece: bytes) -> bytes:
        self._size, self._last = self._size + len(piece), time.time()
        if self._size <= MOST_BYTES:
            self._pieces.append(bytes(piece))
        return piece

    def finish(self) -> None:
        (reply_of, self._reply_of), (pieces, self._pieces) = (self._reply_of, None), (self._pieces, [])
        if reply_of is None:
            return
        with self.guarded():
            status, reason, headers, body = reply_of(b"".join(pieces))
            reply = reply_data(status, reason, headers, None if self._size > MOST_BYTES else body)
            if "is_unrecorded" in reply:
                self.call.note_unrecorded(f"more than {MOST_BYTES // 10**6} MB in the reply")
            self._end(reply)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """A fault in recording must not fail the request. A mock may have made its response, for one."""
        try:
            yield
        except Exception:
            self._reply_of = None
            self.call.note_unrecorded("the reply")
            self._end({"status": 0, "is_unrecorded": True})

    def _end(self, reply: dict[str, Any]) -> None:
        self.call.end(reply, self._last or None, note=str(reply["status"]))
