"""Writes an expression in the breakpoints' language as plain Python over `state`.

The result is run as code, so it is built only of what is listed here. Above all, nothing can be called but
the listed functions and methods: a message has methods that read files.
"""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from loopscope.designs.graph.parser import Comprehension, loop_variables, parsed, refuse
from loopscope.designs.literals import literal
from loopscope.model.errors import LoopscopeError

HIGHEST_POWER = 100

# A kind is a state key's type, or state, messages or message. It is blank where it cannot be known.
Kinds = Mapping[str, str]
NUMBERS = ("int", "float", "bool")


def _by_name(names_by_kind: Mapping[str, str]) -> dict[str, str]:
    return {name: kind for kind, names in names_by_kind.items() for name in names.split()}


# Each with the kind of its result.
_FUNCTIONS = _by_name(
    {
        "int": "len int",
        "float": "float",
        "bool": "any all bool",
        "str": "str",
        "list": "sorted list",
        "dict": "dict",
        "": "min max sum abs round tuple set",
    }
)
_METHODS = _by_name(
    {
        "str": "lower upper casefold title capitalize strip lstrip rstrip replace join "
        "removeprefix removesuffix",
        "bool": "startswith endswith isdigit isalpha isalnum isspace islower isupper is_integer",
        "int": "count index find rfind",
        "list": "split rsplit splitlines",
        "": "get keys values items partition rpartition",
    }
)
_MESSAGE_FIELDS = _by_name(
    {
        "str": "text type tool_call_id status",
        "list": "tool_calls invalid_tool_calls content_blocks",
        "dict": "additional_kwargs response_metadata",
        "": "content name id artifact usage_metadata",
    }
)
_CONSUMERS = ("any", "all", "sum", "min", "max", "sorted", "join")  # these use up a generator at once
_OUR_NAMES = ("state", "field_of", "times", *_FUNCTIONS)  # which a loop's variable must not hide


@dataclass(frozen=True)
class Code:
    text: str
    kind: str
    doubts: tuple[str, ...] = ()  # why it will not work, if its keys hold what their types say


def to_python(expression: str, keys: Kinds, *, is_stored: bool = False) -> Code:
    """If it cannot be used, a LoopscopeError says why."""
    tree = parsed(expression)
    try:
        ast.unparse(tree)  # messages quote its parts
    except ValueError:  # before Python 3.12
        refuse("An invisible character between an f-string's braces", "Join the texts with + instead.")
    match tree:
        case ast.Call(func=ast.Attribute(attr="keys" | "values" | "items")) if is_stored:
            tree = ast.Call(ast.Name("list"), [tree], [])  # a checkpoint cannot hold a view of a dict
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    writer = _Writer(keys, names)
    node, kind = writer.write(tree, {})
    return Code(_unparsed(node), kind, tuple(writer.doubts))


def _unparsed(node: ast.expr) -> str:
    """`ast.unparse` puts needless brackets around the later parts of `a and b and c`."""
    if not isinstance(node, ast.BoolOp):
        return ast.unparse(node)
    parts = [
        f"({_unparsed(x)})" if isinstance(x, ast.BoolOp | ast.IfExp) else _unparsed(x) for x in node.values
    ]
    return (" and " if isinstance(node.op, ast.And) else " or ").join(parts)


def _source(text: str) -> ast.expr:
    """A node that `ast.unparse` writes as this very text."""
    return ast.Name(text)


def _is_small(node: ast.expr) -> bool:
    number = node.operand if isinstance(node, ast.UnaryOp) else node
    value = number.value if isinstance(number, ast.Constant) else None
    return isinstance(value, int | float) and value <= HIGHEST_POWER


_Written = tuple[ast.expr, str]
_Scope = Mapping[str, str | None]  # the kind of each loop variable, or None until its loop begins


@dataclass
class _Writer:
    keys: Kinds
    names: set[str]  # all that the expression has
    quote: Any = literal
    doubts: list[str] = field(default_factory=list)

    def write(self, node: ast.expr, scope: _Scope) -> _Written:
        def plain(part: Any) -> Any:
            return part and self.write(part, scope)[0]

        match node:
            case ast.Constant(value=str(text)):
                return _source(self.quote(text)), "str"
            case ast.Constant(value=int() | float() | None as value):
                return node, "" if value is None else type(value).__name__
            case ast.Name(id=name):
                return self._name(name, scope)
            case ast.Attribute():
                return self._attribute(node, scope)
            case ast.Subscript():
                return self._subscript(node, scope)
            case ast.Slice():
                return ast.Slice(plain(node.lower), plain(node.upper), plain(node.step)), ""
            case ast.Call():
                return self._call(node, scope)
            case ast.BinOp():
                return self._arithmetic(node, scope)
            case ast.UnaryOp():
                operand, kind = self.write(node.operand, scope)
                kind = "bool" if isinstance(node.op, ast.Not) else "int" if kind == "bool" else kind
                return ast.UnaryOp(node.op, operand), kind
            case ast.BoolOp():
                values, kinds = zip(*(self.write(value, scope) for value in node.values))
                return ast.BoolOp(node.op, list(values)), kinds[0] if len(set(kinds)) == 1 else ""
            case ast.IfExp():
                (body, kind), (other, other_kind) = (self.write(x, scope) for x in (node.body, node.orelse))
                return ast.IfExp(plain(node.test), body, other), kind if kind == other_kind else ""
            case ast.Compare():
                return self._comparison(node, scope), "bool"
            case ast.List():
                items = [
                    ast.Starred(plain(one.value)) if isinstance(one, ast.Starred) else plain(one)
                    for one in node.elts
                ]
                return ast.List(items), "list"
            case ast.Tuple() | ast.Set():
                return type(node)(list(map(plain, node.elts))), ""
            case ast.Dict():
                return ast.Dict(list(map(plain, node.keys)), list(map(plain, node.values))), "dict"
            case ast.ListComp() | ast.GeneratorExp() | ast.DictComp():
                return self._comprehension(node, scope)
            case ast.JoinedStr():
                return self._f_string(node, scope), "str"
        return refuse(f"`{ast.unparse(node)}`")

    def _name(self, name: str, scope: _Scope) -> _Written:
        if name not in scope:
            return (_source("state"), "state") if name == "state" else self._key(name)
        if (kind := scope[name]) is None:
            refuse(f"{name}, before the loop that sets it,", "Give the variable another name.")
        return _source(self._variable(name)), kind

    def _key(self, name: str) -> _Written:
        if name not in self.keys:
            raise LoopscopeError(f"The state has no key {name}. Add it, or use: {', '.join(self.keys)}.")
        return _source(f"state[{self.quote(name)}]"), self.keys[name]

    def _variable(self, name: str) -> str:
        if name in _OUR_NAMES or name.startswith("__"):
            name = f"each_{name}"
            while name in self.names:
                name += "_"
        return name

    def _attribute(self, node: ast.Attribute, scope: _Scope) -> _Written:
        """As in a breakpoint, `a.b` is also the key b of a dict."""
        (value, kind), name = self.write(node.value, scope), node.attr
        if name.startswith(("_", "func_")) or name.endswith("_frame") or name in _CLOSED:
            refuse(f".{name}", f'For a key of that name, write ["{name}"].')
        if kind == "state":
            return self._key(name)
        if kind == "dict":
            return ast.Subscript(value, _source(self.quote(name))), ""
        if kind == "message":
            if name not in _MESSAGE_FIELDS:
                raise LoopscopeError(f"A message has no {name}. Use: {', '.join(_MESSAGE_FIELDS)}.")
            return ast.Attribute(value, name), _MESSAGE_FIELDS[name]
        if kind:
            refuse(f".{name} of a value of type {kind}", "A method needs its brackets, as in .lower().")
        return ast.Call(_source("field_of"), [value, _source(self.quote(name))], []), ""

    def _subscript(self, node: ast.Subscript, scope: _Scope) -> _Written:
        value, kind = self.write(node.value, scope)
        if kind == "state" and isinstance(node.slice, ast.Constant):
            return self._key(str(node.slice.value))
        if isinstance(node.slice, ast.Slice):
            kind = kind if kind in ("str", "list", "messages") else ""
        else:
            kind = {"messages": "message", "str": "str"}.get(kind, "")
        return ast.Subscript(value, self.write(node.slice, scope)[0]), kind

    def _call(self, node: ast.Call, scope: _Scope) -> _Written:
        function: ast.expr
        match node.func:
            case ast.Name(id=name) if name in _FUNCTIONS:
                function, kind = _source(name), _FUNCTIONS[name]
            case ast.Attribute(value=value, attr=name) if name in _METHODS:
                function, kind = ast.Attribute(self.write(value, scope)[0], name), _METHODS[name]
            case ast.Attribute(attr=name):
                refuse(f".{name}()", f"The methods are: {', '.join(sorted(_METHODS))}.")
            case other:
                refuse(f"{ast.unparse(other)}()", f"The functions are: {', '.join(sorted(_FUNCTIONS))}.")
        if name == "round" and (node.keywords or not all(map(_is_small, node.args[1:]))):
            refuse("That number of digits", "Write it as in round(score, 2).")
        arguments = [self.write(argument, scope)[0] for argument in node.args]
        match node.args, arguments:
            case [ast.GeneratorExp()], [ast.ListComp() as listed] if name in _CONSUMERS:
                lazy = ast.unparse(ast.GeneratorExp(listed.elt, listed.generators))
                arguments = [_source(lazy if node.keywords else lazy[1:-1])]
        if len({one.arg for one in node.keywords}) < len(node.keywords):
            refuse("The same argument twice", "Remove one.")
        return ast.Call(function, arguments, [self._keyword(name, x, scope) for x in node.keywords]), kind

    def _keyword(self, function: str, node: ast.keyword, scope: _Scope) -> ast.keyword:
        if node.arg is None or node.arg.startswith("__"):
            refuse(f"`{ast.unparse(node)}`")
        if node.arg != "key" or function == "dict":
            return ast.keyword(node.arg, self.write(node.value, scope)[0])
        name = getattr(node.value, "id", "")  # it will be called
        if name not in _FUNCTIONS or name in scope or name in self.keys:
            refuse(f"`{ast.unparse(node)}`", "Name a function, as in key=len.")
        return ast.keyword("key", _source(name))

    def _comparison(self, node: ast.Compare, scope: _Scope) -> ast.expr:
        values, kinds = zip(*(self.write(one, scope) for one in (node.left, *node.comparators)))
        for operator, right, pair in zip(node.ops, node.comparators, pairwise(kinds)):
            if isinstance(operator, ast.Is | ast.IsNot):
                if ast.unparse(right) not in ("None", "True", "False"):
                    refuse("`is` with anything but None, True or False", "Use == instead.")
            elif not isinstance(operator, ast.In | ast.NotIn):
                self._doubt_unless_alike(node, *pair)
        return ast.Compare(values[0], node.ops, list(values[1:]))

    def _doubt_unless_alike(self, node: ast.expr, kind: str, other: str) -> None:
        if kind and other and (kind in NUMBERS) != (other in NUMBERS):
            fix = "Convert one, or change the key's type."
            self.doubts.append(f"`{ast.unparse(node)}` mixes the types {kind} and {other}. {fix}")

    def _arithmetic(self, node: ast.BinOp, scope: _Scope) -> _Written:
        """A breakpoint refuses to work out a huge value, and so does this."""
        (left, kind), (right, other) = self.write(node.left, scope), self.write(node.right, scope)
        are_numbers = kind in NUMBERS and other in NUMBERS
        match node.op:
            case ast.Add() | ast.Sub() | ast.Div() | ast.FloorDiv():
                self._doubt_unless_alike(node, kind, other)
            case ast.MatMult():
                refuse("@")
            case ast.Mod() if kind == "str":
                refuse("% after a text", 'Write an f-string, as in f"{score} points".')
            case ast.Pow() | ast.LShift():
                is_nested = any(isinstance(one, ast.Pow | ast.LShift) for one in ast.walk(node.left))
                if is_nested or not _is_small(node.right):
                    refuse("That power or shift", f"Use one number of at most {HIGHEST_POWER} on its right.")
            case ast.Mult() if not are_numbers and "float" not in (kind, other):
                return ast.Call(_source("times"), [left, right], []), ""
        if are_numbers and not isinstance(node.op, ast.Pow | ast.BitAnd | ast.BitOr | ast.BitXor):
            kind = "float" if "float" in (kind, other) or isinstance(node.op, ast.Div) else "int"
        elif kind != other or kind not in ("str", "list", "messages", "dict"):
            kind = ""
        return ast.BinOp(left, node.op, right), kind

    def _comprehension(self, node: Comprehension, outer: _Scope) -> _Written:
        """A generator becomes a list, as it does in a breakpoint."""
        scope, loops = {**outer, **dict.fromkeys(loop_variables(node))}, list[ast.comprehension]()
        for loop in node.generators:
            if loop.is_async:
                refuse("async")
            items, kind = self.write(loop.iter, scope if loops else outer)
            is_message = kind == "messages" and isinstance(loop.target, ast.Name)
            target = self._target(loop.target, scope, "message" * is_message)
            loops.append(ast.comprehension(target, items, [self.write(x, scope)[0] for x in loop.ifs], 0))
        if isinstance(node, ast.DictComp):
            key, value = self.write(node.key, scope)[0], self.write(node.value, scope)[0]
            return ast.DictComp(key, value, loops), "dict"
        item, kind = self.write(node.elt, scope)
        return ast.ListComp(item, loops), "messages" if kind == "message" else "list"

    def _target(self, node: ast.expr, scope: dict[str, str | None], kind: str) -> ast.expr:
        if isinstance(node, ast.Tuple):
            return ast.Tuple([self._target(one, scope, "") for one in node.elts])
        if not isinstance(node, ast.Name) or scope[node.id] is not None:
            refuse(f"`for {ast.unparse(node)}`", "Give each loop a variable of its own.")
        scope[node.id] = kind
        return _source(self._variable(node.id))

    def _f_string(self, node: ast.JoinedStr, scope: _Scope) -> ast.expr:
        pieces: list[str] = []
        values: list[tuple[ast.expr, str]] = []
        for part in node.values:
            if not isinstance(part, ast.FormattedValue):
                pieces.append(escaped(getattr(part, "value")))  # noqa: B009 - it is a Constant
                continue
            form = ast.unparse(part.format_spec)[2:-1] if part.format_spec else ""
            if part.conversion != -1 or not re.fullmatch(r"[ <>^+,_-]*\d{0,3},?(\.\d\d?)?[a-z%]?", form):
                refuse("That format in an f-string", "Use a plain one, as in {score:.2f}.")
            values.append((part.value, form and f":{form}"))
            pieces.append(f"{{{values[-1][1]}}}")
        text = "".join(pieces)
        inner = _Writer(self.keys, self.names, repr, self.doubts)
        codes = [ast.unparse(inner.write(value, scope)[0]) for value, _ in values]
        # Before Python 3.12, an f-string's expressions cannot have its own quote, or a backslash.
        if self.quote is literal and '"' not in text and not re.search(r'["\\{}#]', "".join(codes)):
            filled = iter(f"{{{code}{form}}}" for code, (_, form) in zip(codes, values))
            inside = (
                next(filled) if isinstance(part, ast.FormattedValue) else literal(piece)[1:-1]
                for part, piece in zip(node.values, pieces)
            )
            return _source(f'f"{"".join(inside)}"' if values else literal(text.format()))
        arguments = [self.write(value, scope)[0] for value, _ in values]
        return ast.Call(ast.Attribute(_source(self.quote(text)), "format"), arguments, [])


_CLOSED = {*dir(dict), "format", "format_map", "mro", "exec"}


def escaped(text: str) -> str:
    """For `str.format`."""
    return text.replace("{", "{{").replace("}", "}}")
