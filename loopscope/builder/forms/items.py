"""Controls that are each bound to one field of a design's JSON."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from loopscope.builder.arrows import Path
from loopscope.designs.graph.problems import Problem
from loopscope.files.reader import parse_json
from loopscope.model.errors import LoopscopeError
from loopscope.values.plain import to_json

Choices = Mapping[Any, str] | Sequence[str]  # each value with its title, or values that are their own


@dataclass(frozen=True)
class Option:
    value: str
    label: str
    about: str = ""


@dataclass
class Item:
    """A control, or a group of them."""

    id: str
    kind: str
    label: str = ""
    value: Any = None
    options: Sequence[Option] = ()
    about: str = ""
    hint: str = ""  # shown while it is empty
    disabled: bool = False
    problems: list[Problem] = field(default_factory=list)
    items: Sequence["Item"] = ()
    apply: Callable[[Any], object] | None = None  # changes the JSON that the form was made from
    focus: str = ""  # the id of the control that is to be typed in next

    def walk(self) -> Iterator["Item"]:
        yield self
        for item in self.items:
            yield from item.walk()

    def and_then(self, follow: Callable[[], object]) -> "Item":
        """`follow` is called after each change by this control."""
        change = self.apply
        if change:
            self.apply = lambda given: (change(given), follow())
        return self


def id_of(path: Iterable[str | int]) -> str:
    return ".".join(map(str, path))


def group(title: str, *items: Item | None, is_open: bool = False, summary: str = "") -> Item:
    return Item(title, "group", title, is_open, about=summary, items=list(filter(None, items)))


def _titled(choices: Choices) -> dict[Any, str]:
    return dict(choices) if isinstance(choices, Mapping) else {one: one for one in choices}


def _options(choices: Choices) -> list[Option]:
    return [Option(value or "", title) for value, title in _titled(choices).items()]


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise LoopscopeError("This field takes text. Reload the page.")
    return value


class Fields:
    """Makes the controls for one object of the JSON. `why_not` says why one of its fields cannot be set."""

    def __init__(
        self, owner: Any, path: Path = (), why_not: Callable[[str], str | None] = lambda _: None
    ) -> None:
        self.owner, self.path, self._why_not = owner, path, why_not

    def __getitem__(self, key: str) -> Any:
        return self.owner[key]

    def inside(self, *keys: str | int) -> "Fields":
        owner = self.owner
        for key in keys:
            owner = owner[key]
        return Fields(owner, (*self.path, *keys))

    def id(self, *keys: str | int) -> str:
        return id_of((*self.path, *keys))

    def bind(
        self, kind: str, key: str, label: str, shown: Any, read: Callable[[Any], Any], **more: Any
    ) -> Item:
        """`read` makes the field's value of what the browser sends."""

        def store(given: Any) -> None:
            self.owner[key] = read(given)

        item = Item(self.id(key), kind, label, shown, **{"apply": store, **more})
        if why := self._why_not(key):
            item.disabled, item.about = True, why
        return item

    def toggle(self, key: str, label: str, about: str = "") -> Item:
        return self.bind("toggle", key, label, self[key], bool, about=about)

    def line(
        self,
        key: str,
        label: str,
        offers: Choices = (),
        *,
        blank: Any = None,
        kind: str = "text",
        **more: Any,
    ) -> Item:
        """Emptied, it gives `blank`."""
        more["options"] = _options(offers)
        return self.bind(
            kind, key, label, self[key] or "", lambda typed: _text(typed).strip() or blank, **more
        )

    def code(self, key: str, label: str, offers: Choices = (), *, blank: Any = "", **more: Any) -> Item:
        return self.line(key, label, offers, blank=blank, kind="code", **more)

    def expression(self, key: str, label: str, hint: str) -> Item:
        return self.line(key, label, blank="", kind="expression", hint=hint)

    def lines(self, key: str, label: str, *, blank: Any = None, **more: Any) -> Item:
        return self.bind("lines", key, label, self[key] or "", lambda typed: _text(typed) or blank, **more)

    def number(self, key: str, label: str, *, blank: Any = None, **more: Any) -> Item:
        def read(typed: Any) -> Any:
            try:
                number = float(typed) if _text(typed).strip() else None
            except ValueError:
                number = math.nan
            if number is not None and not math.isfinite(number):
                raise LoopscopeError(f"{label} must be a number, such as 3.")
            return blank if number is None else number

        shown = "" if self[key] is None else f"{self[key]:.12g}"
        more.setdefault("hint", "no limit" if blank is None else str(blank))
        return self.bind("text", key, label, shown, read, **more)

    def json(self, key: str, label: str, *, blank: Any = None, shown: Any = None, **more: Any) -> Item:
        def read(typed: Any) -> Any:
            return parse_json(typed, label) if _text(typed).strip() else blank

        value = self[key] if shown is None else shown
        return self.bind("json", key, label, to_json(value, 1) if value else "", read, **more)

    def select(self, key: str, label: str, choices: Choices, *, kind: str = "select", **more: Any) -> Item:
        """A value that is not among the choices is shown too, since a design may be unfinished."""
        titles = _titled(choices)
        titles.setdefault(self[key], self[key] or "Choose")
        values = {value or "": value for value in titles}
        more["options"] = _options(titles)
        return self.bind(kind, key, label, self[key] or "", lambda one: values.get(_text(one), one), **more)

    def segments(self, key: str, label: str, choices: Choices, **more: Any) -> Item:
        return self.select(key, label, choices, kind="segments", **more)

    def stock(self, key: str, label: str, choices: Choices) -> Item:
        """For a field that takes one of these, or what is typed into the control that `own` makes."""
        item = self.segments(key, label, choices)
        item.id, item.options = f"{item.id}.stock", item.options[: len(choices)]
        return item

    def own(self, key: str, label: str, stock: Choices, **more: Any) -> Item:
        item = self.code(key, label, **more)
        item.value = "" if self[key] in stock else item.value
        return item

    def chips(self, key: str, label: str, known: Choices, **more: Any) -> Item:
        titles = _titled(known)
        options = _options(titles)
        options += [
            Option(one, f"{one} ✕", "Remove it") for one in dict.fromkeys(self[key]) if one not in titles
        ]
        return self.bind("chips", key, label, list(self[key]), lambda chosen: chosen, options=options, **more)

    def button(self, name: str, label: str, act: Callable[[], object], sign: str = "", **more: Any) -> Item:
        return Item(self.id(name), "button", label, sign, apply=lambda _: act(), **more)

    def holding(self, kind: str, *items: Item | None, name: str = "") -> Item:
        """A card, a bar or a table's row."""
        return Item(self.id(name or kind), kind, items=list(filter(None, items)))

    def note(self, name: str, text: str = "") -> Item:
        return Item(self.id(name), "note", text)

    def notice(self, name: str, text: str, lines: Sequence[str] = ()) -> Item:
        """A note that stands out, with a list under it."""
        return Item(self.id(name), "notice", text, list(lines))

    def table(
        self,
        key: str,
        noun: str,
        columns: Mapping[str, str],
        cells: Callable[["Fields", int], Sequence[Item]],
        new: Callable[[], dict[str, Any]],
    ) -> list[Item]:
        """The list under `key`, and a button that adds to it. `columns` has their widths, by title."""
        entries, rows = self[key], []
        for index in range(len(entries)):
            row = self.inside(key, index)
            remove = row.button("remove", f"Remove {noun} {index + 1}", _removing(entries, index), "✕")
            rows.append(row.holding("row", *cells(row, index + 1), remove))
        heads = [
            *(Option(f"minmax(0, {width})", title) for title, width in columns.items()),
            Option("20px", ""),
        ]
        add = self.button(f"{key}.add", f"Add a {noun}", lambda: entries.append(new()))
        add.focus = self.id(key, len(entries), "row")
        return [
            Item(self.id(key), "table", key.replace("_", " ").capitalize(), options=heads, items=rows),
            add,
        ]


def _removing(entries: list[Any], index: int) -> Callable[[], object]:
    return lambda: entries.pop(index)
