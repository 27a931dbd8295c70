"""Reads the text of a design's expression into a tree, within limits."""

import ast
import keyword
from typing import NoReturn

from loopscope.model.errors import LoopscopeError

DEEPEST = 50
MOST_LOOPS = 3

Comprehension = ast.ListComp | ast.GeneratorExp | ast.DictComp


def parsed(expression: str) -> ast.expr:
    if not expression.strip():
        raise LoopscopeError("It is blank. Write an expression, such as len(messages) > 6.")
    try:
        tree = ast.parse(expression.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise LoopscopeError(
            f"It is not a Python expression ({getattr(error, 'msg', error)}). "
            "Write one over the state's keys, such as len(messages) > 6."
        ) from None
    level: list[ast.AST] = [tree]
    for _ in range(DEEPEST):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise LoopscopeError(f"It is nested more than {DEEPEST} levels deep. Simplify it.")
    for node in ast.walk(tree):
        # Python reads look-alike letters as plain ones, which can make a name into a keyword.
        if keyword.iskeyword(name := getattr(node, "id", None) or getattr(node, "arg", None) or ""):
            refuse(f"The name {name}", "Choose another.")
    if sum(isinstance(node, ast.comprehension) for node in ast.walk(tree)) > MOST_LOOPS:
        raise LoopscopeError(f"It has more than {MOST_LOOPS} loops. Work part of it out in an earlier node.")
    return tree


def refuse(what: str, fix: str = "Use a function of your own for that.") -> NoReturn:
    raise LoopscopeError(f"{what} cannot be used here. {fix}")


def loop_variables(node: Comprehension) -> set[str]:
    return {one.id for loop in node.generators for one in ast.walk(loop.target) if isinstance(one, ast.Name)}
