"""An HTTP request and its reply as data, the same for every client. No key is in it."""

import base64
import gzip
import json
import re
import sys
import zlib
from collections.abc import Iterable
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPResponse
from io import BytesIO
from types import SimpleNamespace
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from loopscope.privacy.marks import STAND_IN
from loopscope.privacy.names import ends_in_key, secrecy_of
from loopscope.privacy.policy import hide

Headers = Iterable[tuple[Any, Any]]
UNREAD = "(sent as a stream, which is not recorded)"
# These say how a request is sent, or by what, and not what it asks.
_ABOUT_SENDING = re.compile(
    r"accept-encoding|baggage|connection|content-length|date|expect|host|transfer-encoding|user-agent"
    r"|.*(idempotency|request-id|trace|stainless|x-amz-|amz-sdk|x-goog-api|datadog|langsmith).*"
)
_SIGNED = re.compile(r"sig|.*signature|code|code_verifier|assertion", re.IGNORECASE)
_PACKERS: dict[str, Any] = {"gzip": gzip.compress, "deflate": zlib.compress}


def request_data(method: str, url: str, headers: Headers, body: bytes | None) -> dict[str, Any]:
    """`body` is None if it cannot be read without using it up."""
    parts, fields = urlsplit(url), _fields(headers)
    host = parts.netloc.rpartition("@")[2].removesuffix(
        {"http": ":80", "https": ":443"}.get(parts.scheme, "")
    )
    kind, _, boundary = fields.get("content-type", "").partition("; boundary=")
    if boundary:  # it is new each time
        fields["content-type"], body = kind, body and body.replace(boundary.encode(), b"boundary")
    asked = {
        "query": _form(parts.query),
        "headers": {name: one for name, one in sorted(fields.items()) if not _ABOUT_SENDING.fullmatch(name)},
        **({"body": UNREAD} if body is None else _as_asked(body, kind)),
    }
    said = {"method": method.upper(), "url": f"{parts.scheme}://{host}{parts.path or '/'}"}
    return hide(said | {name: part for name, part in asked.items() if part not in ({}, "")}, STAND_IN)


def _as_asked(body: bytes, kind: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if "json" in kind:
            return {"json": json.loads(body)}
        if "x-www-form-urlencoded" in kind:
            return {"form": _form(body.decode(), strict=True)}
    return _body(body)


def _form(text: str, *, strict: bool = False) -> dict[str, Any]:
    entries: dict[str, list[str]] = {}
    for name, value in parse_qsl(text, keep_blank_values=True, strict_parsing=strict):
        is_a_key = len(value) >= 16 and (name.lower() in ("key", "appid") or _SIGNED.fullmatch(name))
        entries.setdefault(name, []).append(STAND_IN if is_a_key else value)
    return {name: values[0] if len(values) == 1 else values for name, values in entries.items()}


def _fields(headers: Headers) -> dict[str, str]:
    fields: dict[str, str] = {}
    for pair in headers:
        name, value = (one.decode("latin-1") if isinstance(one, bytes) else str(one) for one in pair)
        if not (secrecy_of(name := name.lower()) or ends_in_key(name) or _SIGNED.fullmatch(name)):
            fields[name] = f"{fields[name]}, {value}" if name in fields else value
    return fields


def _body(body: bytes) -> dict[str, str]:
    try:
        return {"body": body.decode()}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(body).decode()}


def reply_data(status: int, reason: str | None, headers: Headers, body: bytes | None) -> dict[str, Any]:
    """`body` is as much as the caller read, packed or not. It is None if that was too much to keep."""
    fields = _fields(headers)
    if body and fields.get("content-encoding") in _PACKERS:
        with suppress(zlib.error):  # its client has unpacked it
            body = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body)
    said = {} if reason in (None, _usual_reason(status)) else {"reason": reason}
    contents = {"is_too_long": True} if body is None else _body(body)
    return hide({"status": status, **said, "headers": fields, **contents}, STAND_IN)


def _usual_reason(status: int) -> str:
    return next((one.phrase for one in HTTPStatus if one == status), "")


def parts_of(reply: dict[str, Any], method: str = "GET") -> tuple[str, dict[str, str], bytes]:
    """Its reason, headers and body, as a server would send them."""
    if reply.get("is_too_long"):
        raise ConnectionError("The reply to this request was too long to be recorded.")
    body = base64.b64decode(reply["base64"]) if "base64" in reply else reply["body"].encode(errors="replace")
    headers = dict(reply["headers"])
    if pack := _PACKERS.get(headers.get("content-encoding", "")):
        body = pack(body)
    if "content-length" in headers and method != "HEAD":
        headers["content-length"] = str(len(body))
    return reply.get("reason", _usual_reason(reply["status"])), headers, body


def as_sent(reply: dict[str, Any], method: str) -> bytes:
    reason, headers, body = parts_of(reply, method)
    if "chunked" in headers.get("transfer-encoding", ""):
        body = b"%x\r\n%b\r\n" % (len(body), body) * bool(body) + b"0\r\n\r\n"
    lines = [f"HTTP/1.1 {reply['status']} {reason}", *(f"{name}: {one}" for name, one in headers.items())]
    return "\r\n".join([*lines, "", ""]).encode("latin-1", "replace") + body


def parsed(sent: bytes, method: str) -> HTTPResponse:
    connection: Any = SimpleNamespace(makefile=lambda mode: BytesIO(sent))
    response = HTTPResponse(connection, method=method)
    response.begin()
    return response


def response_data(response: Any) -> dict[str, Any] | None:
    """Of the response that an error holds, if httpx or requests made it and has read it."""
    client = type(response).__module__.partition(".")[0]
    if client not in ("httpx", "httpx2", "requests"):
        return None
    body = getattr(response, "_content", None) or b""
    reply = reply_data(response.status_code, None, response.headers.items(), body)
    if reply["headers"].get("content-encoding") not in _PACKERS:  # it is unpacked, and cannot be packed again
        reply["headers"].pop("content-encoding", None)
    with suppress(RuntimeError, AttributeError):  # it was made by hand, without one
        asked = request_data(response.request.method, str(response.request.url), (), b"")
        reply |= {"method": asked["method"], "url": asked["url"]}
    return {"client": client, **reply}


def response_from(data: dict[str, Any]) -> Any:
    """None if its client is not loaded."""
    client: Any = (
        sys.modules.get(data["client"]) if data["client"] in ("httpx", "httpx2", "requests") else None
    )
    method, url = data.get("method", "GET"), data.get("url", "http://unknown/")
    reason, headers, body = parts_of(data)
    if client is None or data["client"] != "requests":
        return client and client.Response(
            data["status"], headers=headers, content=body, request=client.Request(method, url)
        )
    response = client.Response()
    response.status_code, response.reason, response.url = data["status"], reason, url
    response.request, response.raw = (
        client.Request(method, url).prepare(),
        BytesIO(parts_of({**data, "headers": {}})[2]),
    )
    response.headers.update(headers)
    return response
