"""Gives a state key another name in an expression, and leaves the rest as it was typed."""

import ast
from collections.abc import Iterator

from loopscope.designs.graph.parser import loop_variables, parsed
from loopscope.model.errors import LoopscopeError


def renamed(expression: str, old: str, new: str) -> str:
    """With another name for a state key. One that is not yet an expression stays as it is."""
    try:
        tree = parsed(expression)
    except LoopscopeError:
        return expression
    lines = expression.strip().encode().splitlines(keepends=True)  # the tree's columns count bytes
    places = {(node.end_lineno or 1, node.end_col_offset or 0) for node in _reads(tree, old)}
    for number, end in sorted(places, reverse=True):
        before, found, after = lines[number - 1][:end].rpartition(old.encode())
        lines[number - 1] = before + (found and new.encode()) + after + lines[number - 1][end:]
    return b"".join(lines).decode() if places else expression


def would_hide(expression: str, old: str, new: str) -> bool:
    """Whether a loop's variable would stand for a state key, if that had another name."""
    try:
        before, after = parsed(expression), parsed(renamed(expression, old, new))
    except LoopscopeError:
        return False
    return len([*_reads(after, new)]) < len([*_reads(before, old), *_reads(before, new)])


def _reads(node: ast.AST, key: str) -> Iterator[ast.expr]:
    children = list(ast.iter_child_nodes(node))
    match node:
        case ast.Name(id=name) | ast.Attribute(value=ast.Name(id="state"), attr=name) if name == key:
            yield node
        case (
            ast.Subscript(value=ast.Name(id="state"), slice=ast.Constant() as text)
            | ast.Call(
                func=ast.Attribute(value=ast.Name(id="state"), attr="get"), args=[ast.Constant() as text, *_]
            )
        ) if text.value == key:
            yield text
        case ast.Call(func=ast.Name()):
            children.remove(node.func)
        case ast.ListComp() | ast.GeneratorExp() | ast.DictComp() if key in loop_variables(node):
            children = [node.generators[0].iter]
    for child in children:
        yield from _reads(child, key)
