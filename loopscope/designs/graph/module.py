"""A graph design's module in the making."""

import builtins
import keyword
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from loopscope.designs.graph.expressions import Kinds
from loopscope.designs.graph.outline import Outline
from loopscope.designs.graph.templates import Filling, filling
from loopscope.designs.linker import supplied_names
from loopscope.designs.literals import call, literal, long_text
from loopscope.designs.scenarios import SCENARIOS
from loopscope.model.channels import END, START

# What the module's own code defines, at its top or inside a function.
_OUR_NAMES = "State Context current_context build_graph builder graph state model tools store checkpointer "
_OUR_NAMES += "messages system prompt reply request result route items item first agent message"


@dataclass
class Module:
    outline: Outline
    other_tools: bool  # the caller of `build_graph` will pass tools
    constants: list[str] = field(default_factory=list)
    definitions: list[str] = field(default_factory=list)
    body: list[str] = field(default_factory=list)  # of build_graph, before the graph is put together
    tool_lists: dict[str, str] = field(default_factory=dict)  # the variable for each tools node
    without_scripts: bool = False
    _scripts: dict[str, str] = field(default_factory=dict)
    _taken: set[str] = field(
        default_factory=lambda: {*dir(builtins), *keyword.kwlist, *supplied_names(), *_OUR_NAMES.split()}
    )

    def name(self, *wishes: str) -> str:
        """The first of these that is free, or else the last with a number."""
        name, number = next((one for one in wishes if one not in self._taken), wishes[-1]), 1
        while name in self._taken:
            name = f"{wishes[-1]}_{(number := number + 1)}"
        self._taken.add(name)
        return name

    def node_name(self, node: str) -> str:
        return self.name(stem_of(node), f"{stem_of(node)}_node")

    def constant(self, node: str, noun: str, value: Any) -> str:
        name = self.name(f"{stem_of(node)}_{noun}".upper())
        used = len(name) + 3
        text = long_text(value, used=used) if isinstance(value, str) else literal(value, used=used)
        if not (self.without_scripts and noun in ("replies", "script")):
            self.constants.append(f"{name} = {text}")
        return name

    def sample_script(self, scenario: str) -> str:
        """Written once, however many models follow it."""
        if scenario not in self._scripts:
            self._scripts[scenario] = self.constant("sample", "script", SCENARIOS[scenario].script)
        return self._scripts[scenario]

    def filled(self, node: str, noun: str, template: str, kinds: Kinds, indent: int, used: int) -> str:
        """Source for the text of a template."""
        return self.text_of(node, noun, filling(template, kinds), indent, used)

    def text_of(self, node: str, noun: str, fill: Filling, indent: int, used: int) -> str:
        if [fill.text] == [f"{{{name}}}" for name in fill.values]:  # nothing but one placeholder
            (value,) = fill.values.values()
            return value if value.startswith("as_text(") else f"as_text({value})"
        name = self.constant(node, noun, fill.text)
        arguments = [f"{name}={value}" for name, value in fill.values.items()]
        return call(f"{name}.format", arguments, indent, used) if arguments else name

    def state_type(self, node: str) -> str:
        """A fan-out's task has a key that the state lacks."""
        return "dict[str, Any]" if self.outline.items_at(node) else "State"


def stem_of(node: str) -> str:
    """A Python name for a node, whose own name may be any text."""
    words = re.findall(r"[a-z0-9]+", node.lower())
    stem = "_".join(words)
    return stem if stem[:1].isalpha() and len(stem) > 1 else "_".join(["node", *words])


def node_literal(node: str) -> str:
    return {START: "START", END: "END"}.get(node) or literal(node)


def listing(items: Sequence[str], indent: int, used: int, brackets: str = "[]") -> str:
    return brackets[0] + call("", list(items), indent, used)[1:-1] + brackets[1]


def in_words(keys: Iterable[str]) -> str:
    """For a docstring. A key's name is a Python name, so it is safe there."""
    *others, last = keys
    words = f"{', '.join(others)} and {last}" if others else last
    return words if len(words) < 50 or not others else f"{len(others) + 1} keys"


def function(name: str, state: str, returns: str, summary: str, lines: Sequence[str]) -> list[str]:
    """The summary is never the user's text, which could end the docstring."""
    return [f"def {name}(state: {state}) -> {returns}:", f'    """{summary}"""', *(f"    {x}" for x in lines)]
