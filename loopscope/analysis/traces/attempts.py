"""Which of a run's calls count. A task may run many times from one step, and leaves calls each time."""

from collections import defaultdict

from loopscope.history.journal import Journal
from loopscope.model.journal import Asked, Failure
from loopscope.model.namespaces import Namespace
from loopscope.model.readings import Readings
from loopscope.model.spans import NodeSpan, Servable

Left = Servable | Readings  # what an attempt leaves behind


class Attempts:
    """Owns the verdict on each call in a journal, and reads each record once.

    An attempt that ended in a question, or that a retry policy repeated, is part of what the graph does. One
    that the user cancelled, or retried after the run had failed, is replaced by the next.
    """

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._read = 0
        self._open: dict[str, list[Left]] = defaultdict(list)  # by task id, as are the next three
        self._superseded: dict[str, list[Left]] = defaultdict(list)  # if the task runs again
        self._failed: dict[str, list[Left]] = defaultdict(list)
        self._asked: dict[str, list[list[Left]]] = defaultdict(list)
        self._positions: dict[str, list[int]] = defaultdict(list)  # of the question that each of those asked
        self._replaced: set[int] = set()
        self._before_an_answer: set[int] = set()

    def counts(self, call: Left) -> bool:
        self._catch_up()
        if id(call) not in self._before_an_answer:
            return id(call) not in self._replaced
        # While a question beside it is answered, a task runs again and asks the same.
        task = Namespace(call.task).task_id
        positions, attempts = self._positions[task], self._asked[task]
        number = next(number for number, calls in enumerate(attempts) if any(one is call for one in calls))
        return not (number + 1 < len(positions) and positions[number] == positions[number + 1])

    def came_before_an_answer(self, call: Left) -> bool:
        return id(call) in self._before_an_answer

    def _catch_up(self) -> None:
        records = self._journal.records[self._read :]
        self._read += len(records)
        for record in records:
            if isinstance(record, Servable) or (isinstance(record, Readings) and record.task):
                self._open[Namespace(record.task).task_id].append(record)
            elif isinstance(record, NodeSpan):
                self._end(record)
            elif isinstance(record, Asked):
                self._positions[record.task_id].append(record.position)
            elif isinstance(record, Failure):
                for unfinished in (self._open, self._failed):
                    for task, calls in unfinished.items():
                        self._superseded[task] += calls
                    unfinished.clear()

    def _end(self, attempt: NodeSpan) -> None:
        task, calls = attempt.task_id, self._open.pop(attempt.task_id, [])
        self._replaced.update(map(id, self._superseded.pop(task, ())))
        self._before_an_answer.update(id(call) for earlier in self._asked.get(task, ()) for call in earlier)
        match attempt.status:
            case "waiting":
                self._asked[task].append(calls)
            case "error":
                self._failed[task] += calls
            case "cut_off":
                self._superseded[task] += calls
