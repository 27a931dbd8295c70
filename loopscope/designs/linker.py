"""Supplies the names that a generated module uses: by importing the parts, or by copying them in."""

import ast
import symtable
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from loopscope.designs.literals import call
from loopscope.files.paths import PACKAGE

_PARTS = "loopscope.runtime.parts"
# In the order in which they depend on each other.
_PART_MODULES = (
    *("models", "scripted", "canned", "tools", "toolbox", "calls", "hooks", "middleware"),
    *("state", "asking", "terminal"),
)
_LIBRARY = {
    "": "asyncio operator",
    "dataclasses": "dataclass field",
    "dotenv": "load_dotenv",
    "langchain.agents": "create_agent",
    "langchain.agents.middleware": "HumanInTheLoopMiddleware ModelCallLimitMiddleware "
    "SummarizationMiddleware ToolCallLimitMiddleware ToolErrorMiddleware",
    "langchain.chat_models": "init_chat_model",
    "langgraph.checkpoint.memory": "InMemorySaver",
    "langgraph.graph": "END START MessagesState StateGraph add_messages",
    "langgraph.managed": "RemainingSteps",
    "langgraph.prebuilt": "ToolNode create_react_agent",
    "langgraph.runtime": "get_runtime",
    "langgraph.store.memory": "InMemoryStore",
    "langgraph.types": "Overwrite RetryPolicy Send",
    "pydantic": "BaseModel Field",
}


@dataclass(frozen=True)
class _Definition:
    module: str
    text: str


@cache
def _catalog() -> tuple[dict[str, _Definition], dict[str, str]]:
    """The parts' definitions, and the module that each other name comes from (empty for a module itself)."""
    definitions = {}
    imports = {name: module for module, names in _LIBRARY.items() for name in names.split()}
    for module in _PART_MODULES:
        source = (PACKAGE / "runtime" / "parts" / f"{module}.py").read_text(encoding="utf-8")
        lines = source.split("\n")
        for node in ast.parse(source).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                origin = getattr(node, "module", "")
                imports |= {alias.name: origin for alias in node.names if not origin.startswith(_PARTS)}
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Assign):
                name = ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else node.name
                first = min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])
                definitions[name] = _Definition(module, "\n".join(lines[first - 1 : node.end_lineno]))
    return definitions, imports


def supplied_names() -> set[str]:
    """A generated module must not define one of these itself."""
    definitions, imports = _catalog()
    return {*definitions, *imports}


def _free_names(source: str) -> set[str]:
    def used(table: symtable.SymbolTable) -> Iterator[str]:
        is_a_class = isinstance(
            table, symtable.Class
        )  # where `append: Annotated[list, append]` reads a global
        read = [symbol for symbol in table.get_symbols() if symbol.is_referenced()]
        yield from (symbol.get_name() for symbol in read if symbol.is_global() or is_a_class)
        for child in table.get_children():
            yield from used(child)

    top = symtable.symtable(source, "design", "exec")
    return set(used(top)) - {symbol.get_name() for symbol in top.get_symbols() if symbol.is_assigned()}


def with_parts_imported(source: str) -> str:
    definitions, imports = _catalog()
    origins = {**imports, **{name: f"{_PARTS}.{part.module}" for name, part in definitions.items()}}
    return (
        _imports({name: origins[name] for name in _free_names(source) if name in origins}) + "\n\n" + source
    )


def with_parts_copied(source: str, heading: str = "") -> str:
    """`heading` is a comment that goes above the parts."""
    definitions, imports = _catalog()
    needed, queue = set(), list(_free_names(source))
    while queue:
        if (name := queue.pop()) not in needed:
            needed.add(name)
            queue += _free_names(definitions[name].text) if name in definitions else ()
    parts = [part.text for name, part in definitions.items() if name in needed]
    body = "\n\n\n".join([*[heading] * bool(heading), *parts, source])
    gap = "\n\n" if body.startswith(("def ", "class ", "@")) else "\n"
    return _imports({name: imports[name] for name in needed if name in imports}) + gap + body


def _imports(origins: dict[str, str]) -> str:
    """Grouped and sorted as isort does."""
    by_module = defaultdict(list)
    for name in sorted(origins, key=lambda name: (not name.isupper(), not name[0].isupper(), name.lower())):
        by_module[origins[name]].append(name)
    standard, others = [f"import {name}" for name in by_module.pop("", ())], list[str]()
    for module, names in sorted(by_module.items()):
        listed = call("", names, 0, len(f"from {module} import ") - 3)
        line = f"from {module} import {listed if chr(10) in listed else listed[1:-1]}"
        (standard if module.split(".")[0] in sys.stdlib_module_names else others).append(line)
    return "\n\n".join("\n".join(group) for group in (standard, others) if group) + "\n"
