"""The names of channels and the paths of tasks, as LangGraph stores them in checkpoints."""

import uuid
from functools import lru_cache

START = "__start__"
END = "__end__"
TO_NODE = "branch:to:"
JOIN = "join:"
SENDS = "__pregel_tasks"
PREVIOUS = "__previous__"  # what an @entrypoint keeps for its next turn
ROOT = "__root__"
ERROR = "__error__"
HANDLED_ERROR = "__error_source_node__"
INTERRUPT = "__interrupt__"
RESUME = "__resume__"
CONTROL = (ERROR, HANDLED_ERROR, INTERRUPT, RESUME)
RETURN = "__return__"  # what the call of a @task function writes
UNKNOWN_NODE = "(unknown node)"  # of a task that the database does not name
UNKNOWN_INPUT = "(an input that the server did not give)"  # of a Send, in the copy of its thread
PULL_PATH = "~__pregel_pull, "
PUSH_PATH = "~__pregel_push, "
HANDLER_PATH = ", node_error_handler, "
DELTA_COUNTERS = "counters_since_delta_snapshot"
_NO_TASK = str(uuid.UUID(int=0))
_BOOKKEEPING = (
    "branch:",
    "start:",
    JOIN,
    "__pregel_",
    "__no_writes__",
    "__error",
    "__interrupt__",
    "__resume__",
)


def is_state_key(channel: str) -> bool:
    return channel != START and not channel.startswith(_BOOKKEEPING)


def is_a_hook(node: str) -> bool:
    """`create_agent` makes a node of each such hook of a middleware."""
    return node.endswith((".before_agent", ".before_model", ".after_model", ".after_agent"))


@lru_cache
def ids_of_other_writers(checkpoint_id: str) -> frozenset[str]:
    """The task ids under which a Command, an edit and an input leave writes on the checkpoint before them."""
    try:
        within = uuid.UUID(checkpoint_id)
    except ValueError:  # another program's checkpoint id may be any text
        return frozenset([_NO_TASK])
    return frozenset([_NO_TASK, *(str(uuid.uuid5(within, name)) for name in (INTERRUPT, "__input__"))])
