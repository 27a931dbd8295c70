"""The encodings in which a server packs a reply. A client asks for one only if it has loaded its module."""

import gzip
import sys
import zlib
from contextlib import suppress
from io import BytesIO
from typing import Any

_MODULES = {"zstd": ("compression.zstd", "backports.zstd", "zstandard"), "br": ("brotli", "brotlicffi")}


def _module(encoding: str) -> Any:
    own = {"gzip": gzip, "deflate": zlib}.get(encoding)
    return own or next(filter(None, map(sys.modules.get, _MODULES.get(encoding, ()))), None)


def packed(body: bytes, encoding: str) -> bytes:
    module = _module(encoding)
    return bytes(module.compress(body)) if module else body


def unpacked(body: bytes, encoding: str, most: int) -> bytes | None:
    """None if it is longer than that, or cannot be read. No secret could be found in it then."""
    module, plain = _module(encoding), None
    with suppress(Exception):  # each module has errors of its own
        if module in (gzip, zlib):
            plain = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, most + 1)
        elif encoding == "zstd":
            plain = module.open(BytesIO(body)).read(most + 1)
        else:
            plain = module.decompress(body)
    if plain is None:
        with suppress(UnicodeDecodeError):
            return body.decode().encode()  # its client has unpacked it
    return plain if plain is not None and len(plain) <= most else None
