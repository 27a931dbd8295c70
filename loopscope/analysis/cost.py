"""Time and tokens for each task and model call on a branch. The run's clock stands still while paused."""

import csv
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from loopscope.history.thread import History
from loopscope.records.journal import ModelCall, TaskRecord
from loopscope.records.steps import Step

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ["step", "node", "kind", "model", "start_ms", "ms", "input_tokens", "output_tokens"]
TOKENS = ["input_tokens", "output_tokens"]
UNKNOWN = "unknown"


def work_on(history: History, tip: Step) -> Iterator[tuple[Step, TaskRecord | ModelCall]]:
    """The records of a branch and its subgraphs, each with the step that it ran from."""
    branch = [step for step in history.branch(tip) if step.owner == tip.owner]
    for step, after in zip(branch, [*branch[1:], None]):
        # What ran from a step belongs to the branch that it led to.
        if (after.source == "loop") if after else not history.led_to(step):
            records = [*history.journal.of(step.id, TaskRecord), *history.journal.of(step.id, ModelCall)]
            yield from ((step, record) for record in records)  # type: ignore[misc]
            for child in history.child_heads(step):
                yield from work_on(history, child)


def cost_table(history: History, tip: Step) -> "pd.DataFrame":
    import pandas as pd  # slow to import, and most commands never need it

    work = sorted(work_on(history, tip), key=lambda pair: pair[1].started)
    rows, clock, skipped = [], 0.0, 0.0
    for step, record in work:
        # Time spent on other branches would show as a gap.
        skipped += max(record.started - clock, 0)
        clock = max(clock, record.started + record.seconds)
        call = record if isinstance(record, ModelCall) else None
        rows.append(
            [
                history.root_of(step).number + 1,
                "/".join((*step.path, record.node)),
                "model call" if call else "node",
                call.model if call else "",
                round((record.started - skipped) * 1000, 2),
                round(record.seconds * 1000, 2),
                call and call.input_tokens,
                call and call.output_tokens,
            ]
        )
    return pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(TOKENS, "Int64"))


def token_total(counts: "pd.Series[Any]") -> str:
    """A sum with unknown parts is not a number."""
    if counts.isna().any():
        return UNKNOWN if counts.isna().all() else f"{counts.sum():,} + {UNKNOWN}"
    return f"{counts.sum():,}"


def by_node(table: "pd.DataFrame") -> "pd.DataFrame":
    import pandas as pd

    rows = []
    for node, part in table.groupby("node", sort=False):
        tasks, calls = part[part["kind"] == "node"], part[part["kind"] != "node"]
        tokens = [token_total(calls[column]) if len(calls) else "" for column in TOKENS]
        rows.append([node, len(tasks), round(tasks["ms"].sum(), 2), len(calls), *tokens])
    return pd.DataFrame(rows, columns=["node", "tasks", "ms", "model_calls", *TOKENS])


def readable(table: "pd.DataFrame") -> "pd.DataFrame":
    shown = table.copy()
    for column in TOKENS:
        shown[column] = table[column].astype("string").fillna(UNKNOWN).where(table["kind"] != "node", "")
    return shown


def to_csv(table: "pd.DataFrame") -> bytes:
    """A spreadsheet would run a cell that starts like a formula, so those get a leading apostrophe."""
    shown = readable(table)
    for column in ("node", "model"):
        shown[column] = (
            shown[column].astype("string").str.replace(r"^(\s*[=+\-@]|[\t\r])", r"'\1", regex=True)
        )
    return shown.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC).encode("utf-8-sig")
