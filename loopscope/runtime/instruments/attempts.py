"""Counts the attempts at each tool call. One that timed out may have paid or sent all the same."""

from dataclasses import dataclass

from loopscope.model.spans import Call, ToolSpan


@dataclass(frozen=True)
class _Attempt:
    number: int
    has_failed: bool
    of_the_task: int  # which of the task's own attempts it was made in


class Attempts:
    """Owns the last attempt at each tool call of the tasks that have not yet ended well."""

    def __init__(self) -> None:
        self._last: dict[str, dict[tuple[object, ...], _Attempt]] = {}  # by task
        self._failures: dict[str, int] = {}

    def ended(self, call: Call, *, has_failed: bool) -> str:
        """Gives the note of its span, which is empty for a first attempt."""
        last = self._before(call)
        attempt = _Attempt(last.number + 1 if last else 1, has_failed, self._failures.get(call.task, 0))
        self._last.setdefault(call.task, {})[_key(call)] = attempt
        if last is None:
            return ""
        how = "failed, and may have had its effect" if last.has_failed else "had finished"
        return f"attempt {attempt.number} at the same call: the one before {how}"

    def task_ended(self, task: str, *, has_failed: bool) -> None:
        if has_failed:  # a retry policy may run it again
            self._failures[task] = self._failures.get(task, 0) + 1
        else:
            self._last.pop(task, None)
            self._failures.pop(task, None)

    def _before(self, call: Call) -> _Attempt | None:
        """Code that calls a tool by itself gives no id, and may mean to call it twice."""
        last = self._last.get(call.task, {}).get(_key(call))
        is_again = last and (last.has_failed or last.of_the_task != self._failures.get(call.task, 0))
        return last if is_again or (isinstance(call, ToolSpan) and call.call_id) else None


def _key(call: Call) -> tuple[object, ...]:
    return call.name, call.input, *call.place[-1:]  # that has the call's id
