"""Time and tokens for each task and call on a branch. The run's clock stands still while paused."""

import csv
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

from loopscope.history.history import History
from loopscope.model.channels import START
from loopscope.model.spans import ModelSpan, NodeSpan, ToolSpan, Work
from loopscope.model.steps import Step

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = [
    "step",
    "node",
    "kind",
    "model",
    "start_ms",
    "ms",
    "input_tokens",
    "output_tokens",
    "tool",
    "usd",
    "served",
]
TOKENS = ["input_tokens", "output_tokens"]
_DOLLARS = "{:,.4f} USD"
UNKNOWN = "unknown"
NODE, MODEL_CALL, TOOL_CALL = "node", "model call", "tool call"
_KINDS = {NodeSpan: NODE, ModelSpan: MODEL_CALL, ToolSpan: TOOL_CALL}


def unknown_calls(history: History, step: Step) -> list[Literal["calls", "tool calls"]]:
    """What is not recorded of the work from a step, if another program or an older Loopscope ran it."""
    if history.journal.has_all_calls_from(step.id) or history.next(step) == (START,):
        return []
    if history.journal.of(step.id, NodeSpan):
        return ["tool calls"]
    return ["calls"] if history.led_to(step) or history.tasks(step) else []


def steps_run(history: History, tip: Step) -> Iterator[Step]:
    """The steps of a branch and its subgraphs whose tasks ran for it."""
    branch = [step for step in history.branch(tip) if step.owner == tip.owner]
    for step, after in zip(branch, [*branch[1:], None]):
        # What ran from a step belongs to the branch that it led to. What led nowhere, because it failed or
        # asked, belongs to the branch that ends there or goes on with another turn.
        has_ended_a_turn = (after is None or after.source == "input") and not history.led_to(step)
        if has_ended_a_turn or (after and after.source == "loop"):
            yield step
            for child in history.child_heads(step):
                yield from steps_run(history, child)


def work_on(history: History, tip: Step) -> Iterator[tuple[Step, Work]]:
    for step in steps_run(history, tip):
        journal = history.journal
        work: list[Work] = [*journal.of(step.id, NodeSpan), *journal.of(step.id, ModelSpan)]
        yield from ((step, record) for record in (*work, *journal.of(step.id, ToolSpan)))


def cost_table(history: History, tip: Step) -> "pd.DataFrame":
    import pandas as pd  # slow to import, and most commands never need it

    work = sorted(work_on(history, tip), key=lambda pair: pair[1].started)
    rows, clock, skipped = [], 0.0, 0.0
    for step, record in work:
        # Time spent on other branches would show as a gap.
        skipped += max(record.started - clock, 0)
        clock = max(clock, record.started + record.seconds)
        call = record if isinstance(record, ModelSpan) else None
        rows.append(
            [
                history.root_of(step).number + 1,
                "/".join((*step.path, record.node)),
                _KINDS[type(record)],
                call.name if call else "",
                round((record.started - skipped) * 1000, 2),
                round(record.seconds * 1000, 2),
                call and call.count("input"),
                call and call.count("output"),
                record.name if isinstance(record, ToolSpan) else "",
                call and call.cost,
                record.served,
            ]
        )
    return pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(TOKENS, "Int64") | {"usd": "Float64"})


def total_of(counts: "pd.Series[Any]", form: str = "{:,}") -> str:
    """A sum with unknown parts is not a number."""
    known = form.format(counts.sum())
    if counts.isna().any():
        return UNKNOWN if counts.isna().all() else f"{known} + {UNKNOWN}"
    return known


def totals(history: History, tip: Step, table: "pd.DataFrame") -> dict[str, str]:
    """Of a branch's table. Where some of its steps were not recorded, each says so."""
    unknown = {what for step in steps_run(history, tip) for what in unknown_calls(history, step)}
    models, tools = (table[table["kind"] == kind] for kind in (MODEL_CALL, TOOL_CALL))

    def with_the_rest(known: str, is_partial: bool) -> str:
        if not is_partial or UNKNOWN in known:
            return known
        return UNKNOWN if known in ("0", "0.0 ms", _DOLLARS.format(0)) else f"{known} + {UNKNOWN}"

    measured = {
        "model calls": _count(models),
        "input tokens": total_of(models["input_tokens"]),
        "output tokens": total_of(models["output_tokens"]),
        "cost": total_of(models["usd"], _DOLLARS),
        "tool calls": _count(tools),
        "time": f"{(table['start_ms'] + table['ms']).max() if len(table) else 0:,.1f} ms",
    }
    return {
        name: with_the_rest(one, not unknown.isdisjoint(("calls", name))) for name, one in measured.items()
    }


def _count(calls: "pd.DataFrame") -> str:
    """Served calls add no tokens and no cost, which would otherwise look like a saving."""
    served = int(calls["served"].sum())
    return f"{len(calls):,}" + f" ({served:,} served)" * bool(served)


def readable(table: "pd.DataFrame") -> "pd.DataFrame":
    shown = table.copy()
    for column in (*TOKENS, "usd"):
        shown[column] = (
            table[column].round(6).astype("string").fillna(UNKNOWN).where(table["kind"] == MODEL_CALL, "")
        )
    return shown


def to_csv(table: "pd.DataFrame") -> bytes:
    """A spreadsheet would run a cell that starts like a formula, so those get a leading apostrophe."""
    shown = readable(table)
    for column in ("node", "model", "tool"):
        shown[column] = (
            shown[column].astype("string").str.replace(r"^(\s*[=+\-@]|[\t\r])", r"'\1", regex=True)
        )
    return shown.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC).encode("utf-8-sig")
