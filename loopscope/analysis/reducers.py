"""Tells from its code that a reducer changes the value that it is given."""

import ast
from dataclasses import replace
from functools import lru_cache

from loopscope.model.shape import Channel, Source

_IN_PLACE = ("_operator.iadd", "_operator.iconcat", "_operator.ior")
_METHODS = {"append", "extend", "insert", "update", "add", "setdefault", "pop", "remove", "clear", "sort"}


def changes_its_argument(channel: Channel) -> bool:
    return channel.reducer in _IN_PLACE or (channel.source is not None and _line(channel.source) is not None)


def place_of_the_change(channel: Channel) -> Source | None:
    source = channel.source
    return source and replace(source, line=source.line + (_line(source) or 1) - 1)


@lru_cache(256)
def _line(source: Source) -> int | None:
    """The first line, from 1, that changes the first argument before its name is given to a copy."""
    try:
        function = ast.parse(source.text).body[0]
    except SyntaxError:  # a lambda within a longer statement
        return None
    if not isinstance(function, ast.FunctionDef) or not function.args.args:
        return None
    names = {function.args.args[0].arg}
    statements = (node for node in ast.walk(function) if isinstance(node, ast.stmt))
    for node in sorted(statements, key=lambda node: node.lineno):
        if _root(_changed_by(node)) in names:
            return node.lineno
        if isinstance(node, ast.Assign) and isinstance(name := node.targets[0], ast.Name):
            if _may_be(node.value, names):
                names.add(name.id)
            elif not _is_empty(node.value):  # `if left is None: left = []` copies nothing
                names.discard(name.id)
    return None


def _changed_by(node: ast.stmt) -> ast.expr | None:
    match node:
        case ast.AugAssign(target=target) | ast.Assign(targets=[ast.Subscript() | ast.Attribute() as target]):
            return target.value if isinstance(target, ast.Subscript | ast.Attribute) else target
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=owner, attr=method))) if method in _METHODS:
            return owner
    return None


def _root(node: ast.expr | None) -> str | None:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def _may_be(node: ast.expr, names: set[str]) -> bool:
    match node:
        case ast.Name(id=name):
            return name in names
        case ast.BoolOp(values=values):
            return any(_may_be(value, names) for value in values)
        case ast.IfExp(body=body, orelse=other):
            return _may_be(body, names) or _may_be(other, names)
    return False


def _is_empty(node: ast.expr) -> bool:
    return ast.unparse(node) in ("[]", "{}", "set()", "list()", "dict()")
