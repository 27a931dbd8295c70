"""Time and tokens, as tables and a waterfall."""

from typing import Any

import streamlit as st

from loopscope.analysis.cost import by_node, cost_table, readable, to_csv, totals
from loopscope.web.panels.branches import pick_branch
from loopscope.web.workspace import Workspace

_MOST_BARS = 200


def panel(space: Workspace) -> None:
    history = space.session and space.session.history
    tip = pick_branch(history, "cost") if history and history.order else None
    if not (history and tip) or (table := cost_table(history, tip)).empty:
        st.info("Nothing has been timed yet. Times and tokens are recorded as Loopscope steps a run.")
        return
    st.markdown(
        "**Total** · " + " · ".join(f"{name}: **{one}**" for name, one in totals(history, tip, table).items())
    )
    st.caption("Time spent paused is left out. Counts that are not reported and unlisted prices are unknown.")
    st.dataframe(by_node(table), hide_index=True)
    shown = readable(table)
    bars = shown.head(_MOST_BARS).assign(end_ms=lambda rows: rows["start_ms"] + rows["ms"])
    names = bars["node"].where(bars["kind"] == "node", "↳ " + bars["model"] + bars["tool"])
    bars["work"] = [f"{row + 1}. {name}" for row, name in enumerate(names)]
    st.vega_lite_chart(bars, _waterfall(len(bars)))
    if len(table) > _MOST_BARS:
        st.caption(f"The chart shows the first {_MOST_BARS} rows. The table has them all.")
    st.download_button("Download CSV", to_csv(table), "cost.csv", "text/csv", on_click="ignore")
    st.dataframe(shown, hide_index=True)


def _waterfall(rows: int) -> dict[str, Any]:
    return {
        "height": 140 + 22 * rows,
        "mark": {"type": "bar", "cornerRadius": 2, "minBandSize": 2},
        "encoding": {
            "y": {
                "field": "work",
                "type": "nominal",
                "sort": None,
                "title": None,
                "axis": {"labelLimit": 280, "labelOverlap": False},
            },
            "x": {"field": "start_ms", "type": "quantitative", "title": "milliseconds"},
            "x2": {"field": "end_ms"},
            "color": {"field": "kind", "type": "nominal", "legend": {"orient": "top", "title": None}},
            "tooltip": [{"field": name} for name in ("step", "node", "ms", "input_tokens", "output_tokens")],
        },
    }
