"""What only some of the supported releases of LangGraph have. Each name here works on all of them."""

import inspect
from typing import Any

from langgraph import channels, types
from langgraph.checkpoint.serde import types as serde_types
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.pregel import Pregel
from langgraph.version import __version__
from pydantic import BaseModel

from loopscope.compat.versions import is_at_least


class _Lacking:
    """Stands for a class that this release lacks. Nothing is an instance of it."""


DeltaChannel: Any = getattr(channels, "DeltaChannel", _Lacking)  # from 1.2
TranscriptChannel: Any = getattr(channels, "TranscriptChannel", _Lacking)  # from 1.3
HAS_DELTA_CHANNELS = DeltaChannel is not _Lacking
DeltaSnapshot: Any = getattr(serde_types, "_DeltaSnapshot", _Lacking)


# Before this, streaming messages took one of a sync graph's threads, and with only one it never ended.
STREAMS_WITH_ONE_THREAD = is_at_least(__version__, "1.3.6")
# Before this, a graph that a factory invoked failed on the runtime that a server gives the factory.
TAKES_A_FACTORYS_RUNTIME = is_at_least(__version__, "1.2.9")
# Before this, a rerun made no new branch, and a subgraph that remembers went on from its newest step.
REWINDS = is_at_least(__version__, "1.1.10")
# Before this, a new branch rebuilt a DeltaChannel with the writes of the branch that it left.
SNAPSHOTS_DELTAS_AT_FORKS = is_at_least(__version__, "1.3.6")
# Before this, a task whose result came from a cache stored no writes.
STORES_CACHED_WRITES = is_at_least(__version__, "1.3.6")


def node_timeout(graph: Pregel, node: str) -> Any:
    return getattr(graph.nodes[node], "timeout", None)  # from 1.2


def error_handler_of(graph: Pregel, node: str) -> str | None:
    return getattr(graph.nodes[node], "error_handler_node", None)  # from 1.2


def resent(send: types.Send, argument: Any) -> types.Send:
    """The same Send with another argument."""
    timeout = getattr(send, "timeout", None)  # from 1.2
    return types.Send(send.node, argument, timeout=timeout) if timeout else types.Send(send.node, argument)


def response_schema(question: types.Interrupt) -> Any:
    return getattr(question, "response_schema", None)  # from 1.3


def question_of(value: Any, id: str, schema: Any) -> types.Interrupt:
    takes_a_schema = "response_schema" in inspect.signature(types.Interrupt).parameters  # from 1.3
    return types.Interrupt(value, id=id, **({"response_schema": schema} if takes_a_schema else {}))


def interrupt_id(namespace: str, position: int) -> str:
    """Of a task's question. Before 1.3, they all have the first one's."""
    if hasattr(types, "_interrupt_id"):
        return types._interrupt_id(namespace, position)
    return types.Interrupt.from_ns(None, namespace).id


def strict_serializer() -> JsonPlusSerializer:
    """One that builds only types that are known to be data.

    langgraph-checkpoint 4.0.0 cannot be told to. Only a worker can have that release, and it reads nothing
    with this but what the host wrote.
    """
    can_be_told = "allowed_msgpack_modules" in inspect.signature(JsonPlusSerializer.__init__).parameters
    return JsonPlusSerializer(allowed_msgpack_modules=None) if can_be_told else JsonPlusSerializer()


def extra_fields(rule: str) -> dict[str, Any]:
    """The argument that tells a validation what to do with unknown fields. Pydantic has it from 2.12."""
    return {"extra": rule} if "extra" in inspect.signature(BaseModel.model_validate).parameters else {}
