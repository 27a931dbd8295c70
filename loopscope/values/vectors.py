"""What embeddings gave, in little room and without loss."""

import base64
from array import array
from itertools import chain
from typing import Any


def packed_vectors(result: Any, *, most_bytes: int) -> dict[str, Any]:
    """Of one vector or of a list of them. If they would take more room, only their sizes."""
    is_one = bool(len(result)) and not hasattr(result[0], "__len__")
    vectors = [result] if is_one else result
    sizes = {"vectors": len(vectors), "dimensions": len(vectors[0]) if len(vectors) else 0}
    if not 0 < 4 * sizes["vectors"] * sizes["dimensions"] <= most_bytes:
        return sizes
    is_usual = type(result) is list and {(type(one), len(one)) for one in vectors} == {
        (list, sizes["dimensions"])
    }
    if not (is_usual and set(map(type, chain.from_iterable(vectors))) == {float}):
        return {**sizes, "numbers": result}
    exact = array("d", chain.from_iterable(vectors))
    numbers = short if (short := array("f", exact)) == exact else exact
    form = {"bytes_each": numbers.itemsize, **({"is_one": True} if is_one else {})}
    return {**sizes, **form, "numbers": base64.b64encode(numbers).decode()}


def vectors_from(packed: dict[str, Any]) -> Any:
    if not packed["vectors"]:
        return []
    if "numbers" not in packed:
        raise RuntimeError("The vectors of this call were too large to be recorded.")
    if "bytes_each" not in packed:
        return packed["numbers"]
    numbers = array("f" if packed["bytes_each"] == 4 else "d", base64.b64decode(packed["numbers"])).tolist()
    size = packed["dimensions"]
    return (
        numbers if packed.get("is_one") else [numbers[at : at + size] for at in range(0, len(numbers), size)]
    )
