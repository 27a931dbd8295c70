"""An HTTP request that a module makes as it is imported, such as for the vectors of its documents.

No run has begun, so it has no span. Its reply is one of the readings at import.
"""

import json
from collections.abc import Callable
from hashlib import sha256
from typing import Any

from loopscope.model.readings import REQUEST
from loopscope.runtime.outside.readings import PROCESS
from loopscope.runtime.outside.unrecordable import check_a_request_of_an_import


class ImportRequest:
    """It does for an `Exchange` what an `OutsideCall` does, and is its own `Known`."""

    def __init__(self, asked: dict[str, Any]) -> None:
        self._url, self._name = asked["url"], f"{asked['method']} {asked['url']}"
        self._key = f"{REQUEST} {sha256(json.dumps(asked).encode()).hexdigest()[:12]} in {self._name}"
        self._reply = PROCESS.imports.recorded(self._key)
        self.known = self if self._reply else None

    def __enter__(self) -> None:
        if not self.known:
            check_a_request_of_an_import(self._url)

    def __exit__(self, *error: object) -> None:
        pass

    def get(self) -> Any:
        return json.loads(self._reply)

    async def aget(self) -> Any:
        return self.get()

    def when_its_task_ends(self, then: Callable[[], object]) -> None:
        pass

    def end(self, result: Any, at: float | None = None, **fields: Any) -> None:
        if len(reply := json.dumps(result)) > PROCESS.room_for_replies:
            self.note_unrecorded("the reply")
        else:
            PROCESS.room_for_replies -= len(reply)
            PROCESS.imports.note(self._key, reply)

    def note_unrecorded(self, what: str) -> None:
        PROCESS.imports.note_unrecorded(f"{what} of {self._name}")
