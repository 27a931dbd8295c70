"""Hides a run's secrets in what a list of runs quotes from it.

A password often has no name where the user typed it or the model repeated it, and has one in a tool call.
"""

from typing import Any, TypeVar

from langchain_core.messages import AIMessage, BaseMessage

from loopscope.privacy.policy import Hider
from loopscope.values.plain import plain, shorten

T = TypeVar("T")
_LONGEST_ANSWER = 500  # characters


class Quotes:
    """Owns the secrets that have had a name in one run so far."""

    def __init__(self) -> None:
        self._hider = Hider()
        self._calls: set[str | None] = set()

    def learn_call(self, id: str | None, arguments: Any) -> None:
        self._calls.add(id)
        self._hider.learn(plain(arguments))

    def learn_state(self, messages: list[BaseMessage], others: Any = None) -> None:
        self._hider.learn(plain(others))
        calls = [call for one in messages if isinstance(one, AIMessage) for call in one.tool_calls]
        for call in [call for call in calls if call["id"] not in self._calls]:
            self.learn_call(call["id"], call["args"])

    def hidden(self, data: T) -> T:
        return self._hider.hide(data)

    def answer_in(self, messages: list[BaseMessage]) -> str | None:
        """The start of the last reply, unless the user has said more since."""
        for message in reversed(messages):
            if message.type == "human":
                break
            if isinstance(message, AIMessage) and not message.tool_calls and message.text:
                return shorten(self.hidden(message.text), _LONGEST_ANSWER)
        return None
