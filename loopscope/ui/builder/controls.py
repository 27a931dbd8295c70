"""Widgets that are each bound to one option of the design."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import streamlit as st

from loopscope.designs.support import default_of, supported, why_not
from loopscope.files.reading import parse_json
from loopscope.records.errors import LoopscopeError
from loopscope.ui import state, text
from loopscope.ui.workspace import Workspace
from loopscope.values.plain import plain, to_json

_COLUMN_WIDTH = 84  # three fit the sidebar


class Controls:
    def __init__(self, space: Workspace) -> None:
        self.space = space
        self.design = supported(space.design)
        self.shown: set[str] = set()  # the options that have a widget in this run of the script

    def bind(
        self,
        widget: Callable[..., Any],
        label: str,
        option: str,
        convert: Callable[[Any], Any] = lambda value: value,
        about: str = "",
        disabled: str | None = None,
        **settings: Any,
    ) -> None:
        """What is refused stays in the widget, with the reason under it, and the design is unchanged."""
        space, reason = self.space, disabled or why_not(self.design, option)
        # Two widgets may show one option. A key that follows the value resets the one that was not used.
        shown = settings.pop("shows", "")
        key = f"{option}-{label}-{space.forms}-{bool(reason)}-{shown}"

        if "first" in settings:
            state.preset(key, settings.pop("first"))
        changed = partial(self._change, option, convert, lambda: state.value(key))
        state.watched(widget, label, key=key, changed=changed, disabled=bool(reason), **settings)
        if reason or about:
            text.caption(reason or about)
        self.show_problem(option)

    def show_problem(self, option: str) -> None:
        self.shown.add(option)
        if option in self.space.refused:
            text.error(self.space.refused[option])
        elif option == self.space.faulty_option:
            st.error("The loop cannot be built with this. The cause is on the Debug tab.")

    def _change(self, option: str, convert: Callable[[Any], Any], typed: Callable[[], Any]) -> None:
        try:
            self.space.change(option, convert(typed()))
        except LoopscopeError as error:
            self.space.refused[option] = str(error)

    def toggle(self, label: str, option: str, about: str) -> None:
        value = bool(getattr(self.design, option))
        self.bind(st.toggle, label, option, about=about, value=value)

    def choice(
        self, label: str, option: str, titles: Mapping[Any, str], about: str = "", **settings: Any
    ) -> None:
        by_title = {title: value for value, title in titles.items()}
        current = titles[getattr(self.design, option)]
        settings |= {"options": list(by_title), "default": current, "required": True, "width": "stretch"}
        self.bind(st.segmented_control, label, option, by_title.__getitem__, about, **settings)

    def names(self, label: str, option: str, known: Sequence[str], about: str = "", **settings: Any) -> None:
        current = getattr(self.design, option)
        options = list(dict.fromkeys([*known, *current]))
        self.bind(st.multiselect, label, option, about=about, options=options, default=current, **settings)

    def line(self, label: str, option: str, about: str = "", **settings: Any) -> None:
        value = getattr(self.design, option) or ""
        self.bind(
            st.text_input, label, option, lambda typed: typed.strip() or None, about, value=value, **settings
        )

    def number(self, label: str, option: str, about: str = "", least: int = 1) -> None:
        """Emptied, it gives the default."""
        value, default = getattr(self.design, option), default_of(option)
        kind = float if option == "timeout" else int
        settings: dict[str, Any] = {
            "value": None,
            "first": None if value is None else kind(value),
            "min_value": kind(least),
            "step": kind(1),
            "format": "%g" if kind is float else None,
            "placeholder": "no limit" if default is None else str(default),
        }
        self.bind(
            st.number_input,
            label,
            option,
            lambda typed: default if typed is None else typed,
            about,
            **settings,
        )

    def json(self, label: str, option: str, about: str = "", value: Any = None, height: int = 100) -> None:
        value = getattr(self.design, option) if value is None else value
        blank = None if default_of(option) is None else type(value)()

        def convert(typed: str) -> Any:
            self.space.forms += not typed.strip()  # so that the box shows what applies in its place
            return parse_json(typed, label) if typed.strip() else blank

        shown = to_json(value, 1) if value else ""
        self.bind(st.text_area, label, option, convert, about, value=shown, height=height, shows=hash(shown))

    def table(
        self,
        option: str,
        rows: list[dict[str, Any]],
        columns: Mapping[str, Any],
        convert: Callable[[list[dict[str, Any]]], Any],
    ) -> None:
        """An editable table. Rows whose first cell is empty are still being typed, and are left out."""
        import pandas as pd

        space = self.space
        key = f"{option}-table-{space.forms}"
        # The editor reports edits against the rows that it was first given, so those must stay as they are.
        if state.value(key) is None or key not in space.tables:
            space.tables[key] = plain(rows)
        first = space.tables[key]

        def typed() -> list[dict[str, Any]]:
            edits = state.value(key)
            kept = [
                {**row, **edits["edited_rows"].get(index, {})}
                for index, row in enumerate(first)
                if index not in edits["deleted_rows"]
            ]
            return [
                {name: value for name, value in row.items() if value not in (None, "")}
                for row in [*kept, *edits["added_rows"]]
                if row.get(next(iter(columns)))
            ]

        narrow: Any = {name: {**column, "width": _COLUMN_WIDTH} for name, column in columns.items()}
        kinds = {name: bool if name == "required" else "string" for name in columns}
        frame = pd.DataFrame(first, columns=list(columns)).astype(kinds)
        changed = partial(self._change, option, convert, typed)
        state.watched(
            st.data_editor,
            frame,
            key=key,
            changed=changed,
            num_rows="dynamic",
            column_config=narrow,
            hide_index=True,
        )
        self.show_problem(option)
