"""The source of a node, a router or a tool."""

import inspect
import linecache
import re
from functools import lru_cache
from typing import Any

from loopscope.files.sources import is_library_file, short_path
from loopscope.model.shape import Source


def function_of(runnable: Any) -> Any:
    return (
        getattr(runnable, "func", None)
        or getattr(runnable, "afunc", None)
        or getattr(runnable, "coroutine", None)
    )


def source_of(function: Any) -> Source | None:
    try:
        function = _decorated(inspect.unwrap(function))
        file = inspect.getfile(function)
        text, line = _lines(getattr(function, "__code__", function), file)
    except (OSError, TypeError, ValueError, SyntaxError):
        return None
    summary = (inspect.getdoc(function) or "").split("\n\n")[0]
    return Source(function.__name__, short_path(file), line, text, summary, is_library_file(file))


def _decorated(function: Any) -> Any:
    """`@before_model` and its like put the user's function into a method that does not say what it wraps."""
    code = getattr(function, "__code__", None)
    if code and code.co_freevars == ("func",) and is_library_file(code.co_filename):
        inner = inspect.unwrap(function.__closure__[0].cell_contents)
        return inner if inspect.isroutine(inner) else function
    return function


@lru_cache(1024)
def _lines(code: Any, file: str) -> tuple[str, int]:
    """Kept, because each design asks for the same functions. Equal code may be in different files."""
    lines, line = _class_lines(code, file) if inspect.isclass(code) else inspect.getsourcelines(code)
    return inspect.cleandoc("\n" + "".join(lines)), line


def _class_lines(kind: type, file: str) -> tuple[list[str], int]:
    """`inspect` would parse the file. In Python 3.11, two threads that parse at once can both fail."""
    lines, begins = linecache.getlines(file), re.compile(rf"\s*class\s+{re.escape(kind.__name__)}\b").match
    functions = filter(inspect.isfunction, vars(kind).values())
    methods = (one.__code__ for one in functions if one.__qualname__.startswith(f"{kind.__qualname__}."))
    first_method = min((one.co_firstlineno for one in methods if one.co_filename == file), default=len(lines))
    start = max(number for number, line in enumerate(lines[:first_method]) if begins(line))
    return inspect.getblock(lines[start:]), start + 1
