"""Finds which node a task ran, where the saver kept only the task's id.

SQLite savers before 3.1.2, and older Postgres savers, store no task path. An id is a hash of the checkpoint,
the node and what started it, so a name that gives the same hash is proved, and not guessed.
"""

import hashlib
import json
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations
from uuid import UUID

from xxhash import xxh3_128_hexdigest

from loopscope.model.channels import (
    ERROR,
    HANDLER_PATH,
    INTERRUPT,
    JOIN,
    PULL_PATH,
    PUSH_PATH,
    RETURN,
    SENDS,
    START,
    TO_NODE,
    UNKNOWN_NODE,
)
from loopscope.model.steps import Step
from loopscope.stores.thread import WriteRow
from loopscope.values.snapshots import Snapshot

_PULL, _PUSH = "__pregel_pull", "__pregel_push"
_DIGITS = 12  # the end of an id, which no release overwrites with the version bits of a UUID
_MOST_TRIGGERS = 3  # more channels than this are tried only all together


class TaskIds:
    """The ids of the tasks that wrote from one step, to be matched with what may have run there."""

    def __init__(self, step: Step, ids: Collection[str]) -> None:
        self._step = step
        self._ids = {id[-_DIGITS:]: id for id in ids}
        self._number = step.number + 1
        try:
            self._seed = UUID(step.id).bytes
        except ValueError:  # another program's checkpoint id may be any text
            self._seed = b""

    def of_send(self, node: str, position: int) -> str | None:
        return self._match(node, _PUSH, str(position), [SENDS], [position])

    def of_node(
        self, node: str, channels: Sequence[str], others: int = 0
    ) -> tuple[str, Sequence[str]] | None:
        """The task's id, and those of the channels that started it. `others` tasks may share its step."""
        sizes = {*range(1, _MOST_TRIGGERS + 1), len(channels)}
        for size in sorted(sizes):
            for chosen in combinations(sorted(channels), size):
                if id := self._match(node, _PULL, list(chosen), chosen, range(len(self._ids) + others)):
                    return id, chosen
        return None

    def of_handler(self, node: str, failed_id: str) -> str | None:
        names = f"__error_handler__{node}", "__default_error_handler__"
        found = (self._match(name, _PUSH, ["node_error_handler", failed_id], (), ()) for name in names)
        return next(filter(None, found), None)

    def _match(
        self, node: str, how: str, cause: str | list[str], triggers: Sequence[str], positions: Sequence[int]
    ) -> str | None:
        hashes = self._hashes(node, how, cause, triggers, positions)
        return next(filter(None, (self._ids.get(one[:32][-_DIGITS:]) for one in hashes)), None)

    def _hashes(
        self, node: str, how: str, cause: str | list[str], triggers: Sequence[str], positions: Sequence[int]
    ) -> Iterator[str]:
        namespace = f"{self._step.namespace}|{node}" if self._step.namespace else node
        parts = [namespace, str(self._number), node, how]
        joined = "".join([*parts, *cause])
        yield xxh3_128_hexdigest(self._seed + joined.encode())  # from the middle of 0.3
        yield self._sha1(joined)  # before that
        yield self._sha1(
            json.dumps([*parts, cause], separators=(",", ":"), ensure_ascii=False)
        )  # LangGraph.js
        for position in positions:  # the first releases of 0.2
            facts = {"step": self._number, "node": node, "triggers": triggers, "task_idx": position}
            yield self._sha1(json.dumps([namespace, {f"langgraph_{key}": one for key, one in facts.items()}]))

    def _sha1(self, text: str) -> str:
        return hashlib.sha1(self._seed + text.encode(), usedforsecurity=False).hexdigest()


def with_paths(step: Step, state: Snapshot, rows: list[WriteRow]) -> list[WriteRow]:
    """The rows, with the paths that a newer saver would have stored. A call of a @task function gets none."""
    paths = {row.task_id: row.task_path for row in rows if row.task_path}
    unnamed = {row.task_id for row in rows} - paths.keys()
    ids, unmatched = TaskIds(step, unnamed), []
    sent = [n for n in range(len(state.sends) + len(state.ignored)) if n not in state.ignored]
    for position, node in enumerate(state.next):
        if position < len(sent):
            path, id = f"{PUSH_PATH}{sent[position]:010}", ids.of_send(node, sent[position])
        else:
            match = ids.of_node(node, _channels_to(node, state), len(state.next))
            path, id = PULL_PATH + node, match and match[0]
        if id:
            paths[id] = path
            if handler := ids.of_handler(node, id):
                paths[handler] = f"{path}{HANDLER_PATH}False"
        elif not any(f"{known},".startswith(f"{path},") for known in paths.values()):
            unmatched.append(path)
    left = unnamed - paths.keys() - {row.task_id for row in rows if row.channel == RETURN}
    if len(left) == len(state.next) == len(unmatched) == 1:  # nothing else can have written
        paths[left.pop()] = unmatched[0]
    elif unmatched:  # an error or a question must show, though it is not known whose it is
        stuck = left & {row.task_id for row in rows if row.channel in (ERROR, INTERRUPT)}
        paths |= dict.fromkeys(stuck, PULL_PATH + UNKNOWN_NODE)
    return [row._replace(task_path=paths.get(row.task_id, "")) for row in rows]


def _channels_to(node: str, state: Snapshot) -> list[str]:
    joins = [key for key in state.versions if key.startswith(JOIN) and key.endswith(f":{node}")]
    old = [key for key, targets in state.signals.items() if key and node in targets]
    # An @entrypoint is started by the input's channel.
    return [TO_NODE + node, *joins, *old, *([START] if len(state.next) == 1 else [])]
