"""A topology as a Mermaid flowchart. LangGraph's own leaves names such as `end` and `a[0]` unquoted."""

import re
from collections.abc import Iterator

from loopscope.diagram.topology import Topology
from loopscope.model.channels import START

_ARROWS = {"fixed": "-->", "conditional": "-.->", "unknown": "-.->", "observed": "--o"}
# Everything that Mermaid, its Markdown or HTML could read as syntax.
_SYNTAX = re.compile(r"[^\w \x80-\U0010ffff]|(?<![^\W_])_|_(?![^\W_])")


def _quoted(text: str) -> str:
    return '"' + (_SYNTAX.sub(lambda found: f"#{ord(found[0])};", text).strip() or "#32;") + '"'


def to_mermaid(drawn: Topology) -> str:
    ids = {node.id: f"n{number}" for number, node in enumerate(drawn.nodes)}

    def nodes(scope: str, indent: str) -> Iterator[str]:
        for node in (node for node in drawn.nodes if node.scope == scope):
            yield (
                indent + ids[node.id] + ("([{}])" if node.is_terminal else "[{}]").format(_quoted(node.label))
            )
            for number, group in enumerate(drawn.groups):
                if group.owner == node.id:
                    yield f"{indent}subgraph g{number} [{_quoted(group.label)}]"
                    yield from nodes(group.scope, indent + "    ")
                    yield f"{indent}end"

    lines = ["flowchart TD", *nodes("", "    ")]
    for edge in drawn.edges:
        label = "unknown" if edge.kind == "unknown" else edge.label
        arrow = _ARROWS[edge.kind] + (f"|{_quoted(label)}|" if label else "")
        lines.append(f"    {ids[edge.source]} {arrow} {ids[edge.target]}")
    lines += [f"    {ids[group.owner]} -.- {ids[group.scope + START]}" for group in drawn.groups]
    return "\n".join(lines) + "\n"
