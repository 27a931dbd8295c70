"""Private names for reading blobs. The host alone uses them: a worker's release may lack them."""

from langgraph.checkpoint.serde._msgpack import SAFE_MSGPACK_TYPES

__all__ = ["SAFE_MSGPACK_TYPES"]
