"""An HTTP request and its reply as data, the same for every client. No key is in it."""

import base64
import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPResponse
from io import BytesIO
from types import SimpleNamespace
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from loopscope.privacy.marks import STAND_IN
from loopscope.privacy.names import ends_in_key, secrecy_of
from loopscope.privacy.policy import hide
from loopscope.values.encodings import packed, unpacked

Headers = Iterable[tuple[Any, Any]]
UNREAD = "(sent as a stream, which is not recorded)"
# These say how a request is sent, or by what, and not what it asks.
_ABOUT_SENDING = re.compile(
    r"accept-encoding|baggage|connection|content-length|date|expect|host|transfer-encoding|user-agent"
    r"|.*(request-id|trace|stainless|amz-sdk|x-goog-api|datadog|langsmith).*"
    r"|x-amz-(date|content-sha256|user-agent)"
)
_MADE_BY_A_CLIENT = re.compile(r"(stainless\D*-)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SIGNED = re.compile(r"sig|.*signature|code_verifier|assertion", re.IGNORECASE)
_OF_A_SESSION = re.compile("[cx]srf|session")
_RANDOM = re.compile(r"(?=[A-Za-z]*\d)[0-9A-Za-z]{16}")  # a key has such a stretch. A path or a name has none
MOST_BYTES = 5_000_000  # of a body, or of one call's vectors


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
        "headers": {name: one for name, one in sorted(fields.items()) if _is_asked(name, one)},
        **({"body": UNREAD} if body is None else _as_asked(body, kind)),
    }
    said = {"method": method.upper(), "url": f"{parts.scheme}://{host}{parts.path or '/'}"}
    return hide(said | {name: part for name, part in asked.items() if part not in ({}, "")}, STAND_IN)


def _is_asked(name: str, value: str) -> bool:
    """A client makes up an idempotency key where it is given none, and not always with `uuid4`."""
    if "idempotency" in name:
        return not _MADE_BY_A_CLIENT.fullmatch(value)
    return not _ABOUT_SENDING.fullmatch(name)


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
        is_signed = _SIGNED.fullmatch(name) and len(value) >= 16
        is_a_key = is_signed or (name.lower() in ("key", "appid", "code") and _RANDOM.search(value))
        entries.setdefault(name, []).append(STAND_IN if is_a_key else value)
    return {name: values[0] if len(values) == 1 else values for name, values in entries.items()}


def _fields(headers: Headers) -> dict[str, str]:
    fields: dict[str, str] = {}
    for name, value in _as_text(headers):
        if name in ("location", "content-location", "referer"):
            value = _without_keys(value)
        if not (
            secrecy_of(name) or ends_in_key(name) or _SIGNED.fullmatch(name) or _OF_A_SESSION.search(name)
        ):
            fields[name] = f"{fields[name]}, {value}" if name in fields else value
    return fields


def _as_text(headers: Headers) -> Iterator[tuple[str, str]]:
    for pair in headers:
        name, value = (one.decode("latin-1") if isinstance(one, bytes) else str(one) for one in pair)
        yield name.lower(), value


def _without_keys(url: str) -> str:
    start, _, query = url.partition("?")
    entries = _form(query)
    return f"{start}?{urlencode(entries, doseq=True, safe='<>')}" if STAND_IN in entries.values() else url


def _cookies(headers: Headers) -> dict[str, str]:
    """Those whose names begin with an underscore are of proxies and trackers, unless they say otherwise."""
    names = (value.partition("=")[0].strip() for name, value in _as_text(headers) if name == "set-cookie")
    return {name: STAND_IN for name in names if not re.match(r"_(?!_Host-|_Secure-)", name)}


def _body(body: bytes) -> dict[str, str]:
    try:
        return {"body": body.decode()}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(body).decode()}


def reply_data(status: int, reason: str | None, headers: Headers, body: bytes | None) -> dict[str, Any]:
    """`body` is as much as the caller read, packed or not. It is None if that was too much to keep."""
    fields, cookies = _fields(headers := list(headers)), _cookies(headers)
    if body and "content-encoding" in fields:
        body = unpacked(body, fields["content-encoding"], MOST_BYTES)
    said = {} if reason in (None, _usual_reason(status)) else {"reason": reason}
    contents = {"is_unrecorded": True} if body is None else _body(body)
    reply = hide({"status": status, **said, "headers": fields, **contents}, STAND_IN)
    return reply | ({"sets": cookies} if cookies else {})


def _usual_reason(status: int) -> str:
    return next((one.phrase for one in HTTPStatus if one == status), "")


def parts_of(reply: dict[str, Any], method: str = "GET") -> tuple[str, list[tuple[str, str]], bytes]:
    """Its reason, headers and body, as a server would send them."""
    if reply.get("is_unrecorded"):
        raise ConnectionError("The reply to this request could not be recorded.")
    body = base64.b64decode(reply["base64"]) if "base64" in reply else reply["body"].encode(errors="replace")
    headers = dict(reply["headers"])
    if body and "content-encoding" in headers:
        body = packed(body, headers["content-encoding"])
    if "content-length" in headers and method != "HEAD":
        headers["content-length"] = str(len(body))
    cookies = [("set-cookie", f"{name}={value}; Path=/") for name, value in reply.get("sets", {}).items()]
    return reply.get("reason", _usual_reason(reply["status"])), [*headers.items(), *cookies], body


def as_sent(reply: dict[str, Any], method: str) -> bytes:
    reason, headers, body = parts_of(reply, method)
    if "chunked" in reply["headers"].get("transfer-encoding", ""):
        body = b"%x\r\n%b\r\n" % (len(body), body) * bool(body) + b"0\r\n\r\n"
    lines = [f"HTTP/1.1 {reply['status']} {reason}", *(f"{name}: {one}" for name, one in headers)]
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
    headers = [pair for pair in response.headers.items() if pair[0].lower() != "content-encoding"]
    reply = reply_data(response.status_code, None, headers, body[:MOST_BYTES])  # its client has unpacked it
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
        BytesIO(body),
    )
    response.headers.update(headers)
    return response
