"""Finds the image that a block of a message embeds, in LangChain's form or in a provider's."""

import base64
import re
from typing import Any

# Raster formats alone, told by their first bytes and not by what the block claims. An SVG may hold a script.
_FORMATS = {
    "png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "jpeg": re.compile(rb"\xff\xd8\xff"),
    "gif": re.compile(rb"GIF8[79]a"),
    "webp": re.compile(rb"RIFF.{4}WEBP", re.DOTALL),
    "avif": re.compile(rb".{4}ftypavif", re.DOTALL),
}
_ENCODED = re.compile(r"(?:data:[^,]*;base64,)?([A-Za-z0-9+/]{16}[A-Za-z0-9+/=\s]*)")
_HOLDERS: tuple[str, ...] = (
    "base64",
    "data",
    "url",
    "image_url",
    "source",
    "image",
    "inline_data",
    "file",
    "file_data",
)
_HOLDERS += ("bytes", "result")  # Bedrock's, and that of an image that OpenAI has generated
_DEEPEST = 3


def embedded_picture(block: Any, depth: int = 0) -> str | None:
    """As a data: address. An image that is given by a link has none, since showing it would fetch it."""
    if isinstance(block, bytes):
        block = base64.b64encode(block).decode()
    if isinstance(block, str):
        return _address(block)
    if not isinstance(block, dict) or depth > _DEEPEST:
        return None
    inside = (embedded_picture(block[key], depth + 1) for key in _HOLDERS if key in block)
    return next(filter(None, inside), None)


def _address(text: str) -> str | None:
    if (encoded := _ENCODED.fullmatch(text)) is None:
        return None
    start = base64.b64decode(encoded[1][:16])
    kind = next((name for name, signature in _FORMATS.items() if signature.match(start)), None)
    return kind and f"data:image/{kind};base64,{''.join(encoded[1].split())}"
