"""The names of channels and the paths of tasks, as LangGraph stores them in checkpoints."""

import contextlib
import uuid

START = "__start__"
END = "__end__"
TO_NODE = "branch:to:"
JOIN = "join:"
SENDS = "__pregel_tasks"
ROOT = "__root__"
ERROR = "__error__"
HANDLED_ERROR = "__error_source_node__"
INTERRUPT = "__interrupt__"
RESUME = "__resume__"
CONTROL = (ERROR, HANDLED_ERROR, INTERRUPT, RESUME)
RETURN = "__return__"  # what the call of a @task function writes
UNKNOWN_NODE = "(unknown node)"  # of a task that the database does not name
PULL_PATH = "~__pregel_pull, "
PUSH_PATH = "~__pregel_push, "
HANDLER_PATH = ", node_error_handler, "
DELTA_COUNTERS = "counters_since_delta_snapshot"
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


def ids_of_other_writers(checkpoint_id: str) -> set[str]:
    """The task ids under which a Command, an edit and an input leave writes on the checkpoint before them."""
    ids = {str(uuid.UUID(int=0))}
    with contextlib.suppress(ValueError):  # another program's checkpoint id may be any text
        ids |= {str(uuid.uuid5(uuid.UUID(checkpoint_id), name)) for name in (INTERRUPT, "__input__")}
    return ids
