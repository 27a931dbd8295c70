"""The values that a stream's spans and steps refer to. The host is sent only the parts that it lacks."""

import json
from collections.abc import Callable
from typing import Any

from langchain_core.messages import BaseMessage
from ormsgpack import Ext

from loopscope.model.events import NewValues, StreamEvent
from loopscope.model.spans import Ref
from loopscope.model.storage import Blob
from loopscope.runtime.instruments.known_keys import may_hold_a_key, without_keys, without_untracked
from loopscope.runtime.instruments.messages import copied, equal
from loopscope.runtime.instruments.packer import Packer
from loopscope.values.exact import Writer
from loopscope.values.results import ResultWriter
from loopscope.values.tree import Splitter, ref_of


class StreamValues:
    """Owns the splitter of one stream.

    What a replay may have to give back is **exact**, in the form of `values.exact`. What is only ever looked
    at is **shown**, in the form that LangGraph's serializer would give it.
    """

    def __init__(self, emit: Callable[[StreamEvent], None], *, is_a_programs: bool = False) -> None:
        self.splitter = Splitter(lambda parts: emit(NewValues(parts)))
        self.packer = Packer(self.splitter, cleans_messages=is_a_programs)
        self.untracked: set[str] = set()  # keys of the state
        self._is_a_programs = is_a_programs
        self._last: dict[str, tuple[Any, Ref]] = {}

    def shown(self, value: Any) -> Ref:
        return ref_of(self.link(value))

    def link(self, value: Any) -> Ext:
        """To a shown value. It may be put inside another."""
        with self.splitter.drafting():  # it may have messages under an untracked key
            blob = self.packer.blob(value)
        if any(key.encode() in blob.data for key in tuple(self.untracked)):
            blob = Blob(blob.kind, without_untracked(blob.data, self.untracked))
        return self.splitter.of_blob(blob)

    def exact(self, value: Any) -> Ref:
        return ref_of(self._exact(value))

    def result(self, value: Any, unrecorded: Callable[[str], object]) -> Ref:
        """An exact value that keeps its types. See `values.results`."""
        return self.of_data(self.written(value, unrecorded))

    def written(self, value: Any, unrecorded: Callable[[str], object]) -> Any:
        """As it is now. It may be put inside other data."""
        return ResultWriter(unrecorded).write(value)

    def of_data(self, data: Any) -> Ref:
        return ref_of(self._of_data(data))

    def message(self, message: BaseMessage) -> Ref:
        return ref_of(self.splitter.link(self._linked(self.packer.messages.link(message))))

    def messages(self, messages: list[BaseMessage]) -> Ref:
        links = self.packer.messages.links(messages)
        return ref_of(
            self.splitter.link(links if set(map(type, links)) == {Ext} else [*map(self._linked, links)])
        )

    def repeated(self, kind: str, value: Any, stored: Callable[[Any], Any] = lambda value: value) -> Ref:
        """An exact value that most calls repeat from the last. `stored` gives what is kept of it."""
        last = self._last.get(kind)
        if last is None or not equal(last[0], value):
            last = self._last[kind] = copied(value), self.exact(stored(value))
        return last[1]

    def _linked(self, one: Any) -> Ext:
        return one if type(one) is Ext else self._exact({**vars(one), **(one.model_extra or {})})

    def _exact(self, value: Any) -> Ext:
        return self._of_data(Writer().write(value))

    def _of_data(self, data: Any) -> Ext:
        if self._is_a_programs and may_hold_a_key(json.dumps(data)):
            data = without_keys(data)
        return self.splitter.of_json(data)
