"""Tells whether a graph runs any of the user's code on its way from an input to its first node.

LangGraph builds the context and the channels, applies the input through the reducers, calls the start's
routers, and builds each first node's state from its schema. In doubt the answer is yes, which costs a click.
"""

import dataclasses
import inspect
import sys
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any, get_args, get_origin

from langgraph.channels import BinaryOperatorAggregate
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel import Pregel
from pydantic import BaseModel
from typing_extensions import get_type_hints, is_typeddict

from loopscope.compat import internals
from loopscope.compat.releases import DeltaChannel
from loopscope.files.sources import is_library_file
from loopscope.model.channels import START
from loopscope.model.shape import DESIGN_MODULE, DRAWN_ROUTER
from loopscope.runtime.shapes.code import function_of

# By name, because the user's own package may be installed beside these.
_LIBRARIES = ("langgraph", "langchain", "deepagents", "pydantic", "typing_extensions", "annotated_types")


def start_runs_own_code(graph: Pregel) -> bool:
    """Whatever the input is. `own_reducers` has what depends on it."""
    routers = internals.branches(graph.nodes[START]) if START in graph.nodes else ()
    if not all(_is_drawn(function_of(router.path)) for router in routers):
        return True  # even one made only of library parts may call a model
    seen: dict[int, Any] = {}
    return any(_has_own_code(part, seen) for part in _used_at_the_start(graph))


def own_reducers(graph: Pregel) -> tuple[str, ...]:
    """The keys that an input cannot set without running the user's code."""
    reduced = {key: spec for key, spec in graph.channels.items() if isinstance(spec, BinaryOperatorAggregate)}
    return tuple(key for key, spec in reduced.items() if _has_own_code(spec.operator, {}))


def _is_drawn(router: Any) -> bool:
    module, name = (str(getattr(router, part, "")) for part in ("__module__", "__name__"))
    return module.startswith(DESIGN_MODULE) and name.startswith(DRAWN_ROUTER)


def _used_at_the_start(graph: Pregel) -> Iterator[Any]:
    schemas = [*graph.builder.schemas] if isinstance(graph, CompiledStateGraph) else []
    yield from (schema for schema in (*schemas, graph.context_schema) if not is_typeddict(schema))
    yield from (type(graph), type(graph.cache), graph.cache_policy)
    callbacks: Any = (graph.config or {}).get("callbacks")
    yield from map(type, getattr(callbacks, "handlers", callbacks) or ())
    for node in graph.nodes.values():
        yield node.cache_policy
        yield None if schemas else node.mapper
    for spec in graph.channels.values():
        yield spec if isinstance(spec, type) else type(spec)
        if isinstance(spec, BinaryOperatorAggregate):  # which calls its type for an empty value
            yield get_origin(spec.typ) or spec.typ
        elif isinstance(spec, DeltaChannel):  # a new turn folds the earlier writes again
            yield spec.reducer


def _has_own_code(thing: Any, seen: dict[int, Any]) -> bool:
    """`seen` keeps what it has met alive, so that no other object gets its id."""
    if id(thing) in seen:
        return False
    seen[id(thing)] = thing
    if inspect.isroutine(thing):
        return _is_own(thing)
    try:
        return any(_has_own_code(part, seen) for part in _parts_of(thing))
    except Exception:  # mostly annotations that cannot be resolved, which may name anything
        return True


def _parts_of(thing: Any) -> Iterator[Any]:
    if get_origin(thing) is Annotated:
        yield thing.__origin__
        yield from _validators(thing.__metadata__)
    elif get_origin(thing):
        yield from (get_origin(thing), *get_args(thing))
    elif isinstance(thing, type):
        yield from _parts_of_class(thing) if _is_own(thing) else ()
    elif isinstance(thing, partial):
        yield from (thing.func, *thing.args, *thing.keywords.values())
    elif dataclasses.is_dataclass(thing):  # such as a cache policy, or Pydantic's AfterValidator
        yield from (type(thing), *(getattr(thing, field.name, None) for field in dataclasses.fields(thing)))
    else:
        yield from (type(thing), getattr(thing, "default_factory", None), getattr(thing, "__value__", None))


def _validators(metadata: Any) -> Iterator[Any]:
    """A bare function among a field's annotations is a reducer, which building the class does not call."""
    return (part for part in metadata if not inspect.isroutine(part))


def _parts_of_class(kind: type) -> Iterator[Any]:
    for base in filter(_is_own, kind.__mro__):
        members = (member for name, member in vars(base).items() if not name.startswith("__annotate"))
        yield from filter(_is_written, (getattr(member, "__func__", member) for member in members))
    if issubclass(kind, BaseModel):
        yield from kind.__private_attributes__.values()
        for field in kind.model_fields.values():
            yield from (field.annotation, field.default_factory, *_validators(field.metadata))
        return
    yield from get_type_hints(kind, include_extras=True).values()
    if dataclasses.is_dataclass(kind):
        yield from (field.default_factory for field in dataclasses.fields(kind))


def _is_written(member: Any) -> bool:
    """The methods that `dataclass` and its like make for a class have the class's module, and no file."""
    code = getattr(inspect.unwrap(member), "__code__", None) if inspect.isfunction(member) else None
    return code is not None and code.co_filename != "<string>"


def _is_own(definition: Any) -> bool:
    package = str(getattr(definition, "__module__", None) or "builtins").partition(".")[0]
    if package == "loopscope" or package.startswith(DESIGN_MODULE):
        return False
    file = getattr(sys.modules.get(package), "__file__", None)
    is_named_so = package in sys.stdlib_module_names or package.startswith(_LIBRARIES)
    return not (is_named_so and (file is None or is_library_file(file)))
