"""Explains exceptions whose own message does not point at the cause."""

import traceback

from loopscope.model.errors import text_of
from loopscope.model.shape import GraphShape

V1_POST_HOOK = (
    "This is a bug in create_react_agent. With version v1 its router returns 'tools' for a tool call, but a "
    "post-model hook leaves only 'post_model_hook' in that router's path map. Use v2, or the explicit engine."
)
_BY_STATUS = {
    401: "The provider refused the key. Put a valid one in the environment or in .env, then retry.",
    403: "The key has no access to this model. Use another key or model, then retry.",
    404: "The provider has no such model, or the base URL is wrong. Correct it, then retry.",
    429: "The provider's rate limit or quota was reached. Wait a moment, then retry.",
}
_BY_CLASS = {
    "APITimeoutError": "The model did not answer in time. Retry, or raise the timeout.",
    "ReadTimeout": "The model stopped sending. Retry, or raise the timeout.",
    "RemoteProtocolError": "The connection closed before the reply was complete. Retry.",
    "APIConnectionError": (
        "The model's server cannot be reached, or it hung up. Check the base URL, then retry."
    ),
    "NodeTimeoutError": "Time paused inside a subgraph counts too. Retry, or raise the node's timeout.",
    "BdbQuit": (
        "The node stopped at breakpoint(), and pdb was quit or had no terminal to read from. "
        "Start Loopscope in a terminal, and type c there to go on."
    ),
    "SystemExit": "The node called sys.exit(). Return or raise an exception instead.",
}
_BY_WORDS = {
    "not msgpack serializable: coroutine": "An async function was called, and not awaited. Await it.",
    "not msgpack serializable": (
        "Checkpoints cannot hold this value. Keep it in the context, or in an UntrackedValue channel."
    ),
    "created in a thread": (
        "Nodes run on worker threads here. Open the connection with check_same_thread=False, "
        "or inside the node."
    ),
    "does not store transcripts": (
        "A TranscriptChannel works only with InMemorySaver, and runs here are kept in SQL. Use add_messages."
    ),
}


def hint_for(error: BaseException, shape: GraphShape | None, *, stepped: bool = True) -> str:
    """Without `stepped`, the program ran the graph by itself, and nothing can be retried."""
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, KeyError) and frames and frames[-1].filename.endswith("_branch.py"):
        prebuilt = shape and any(
            {"agent", "post_model_hook"} <= set(inner.nodes) for _, inner in shape.walk()
        )
        if prebuilt and error.args == ("tools",):
            return V1_POST_HOOK
        return f"A router returned {text_of(error)}, which is not in its path map. Add it there."
    if not stepped:
        return ""
    status = getattr(error, "status_code", None)
    if isinstance(status, int) and (status in _BY_STATUS or status >= 500):
        return _BY_STATUS.get(status, "The provider had a fault of its own. Retry.")
    hints = [_BY_CLASS.get(kind.__name__) for kind in type(error).__mro__]
    hints += [hint for words, hint in _BY_WORDS.items() if words in text_of(error)]
    return next(filter(None, hints), "")
