"""The places at which HTTP clients send a request. Each is patched only once the program has imported it."""

import asyncio
import socket
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from functools import partial, wraps
from http.client import IncompleteRead
from io import BufferedReader, BytesIO
from typing import Any

from loopscope.compat.patches import ability, method_of
from loopscope.runtime.imports import after_import
from loopscope.runtime.outside.exchange import Exchange, Reply, Request
from loopscope.values.http import MOST_BYTES, as_sent, parsed, parts_of

_IN_CHUNKS = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n"


def listen() -> None:
    def patch(name: str, follow: Callable[[Any], None], module: Any) -> None:
        with ability(f"Requests through {name} are not recorded."):
            follow(module)

    clients = {
        "httpx": _follow_httpx,
        "httpx2": _follow_httpx,
        "urllib3": _follow_urllib3,  # which requests and botocore use
        "urllib.request": _follow_urllib,
        "aiohttp": _follow_aiohttp,
    }
    for name, follow in clients.items():
        after_import(name, partial(patch, name, follow))


def _bytes_of(body: Any) -> bytes | None:
    if isinstance(body, bytes | bytearray | str | None):
        return body.encode() if isinstance(body, str) else bytes(body or b"")
    if isinstance(body, BytesIO | BufferedReader) and body.seekable():
        start, data = body.tell(), body.read(MOST_BYTES + 1)
        body.seek(start)
        return data
    return None


def _read_so_far(sent: bytes, method: str) -> Reply:
    response = parsed(sent, method)
    try:
        body = response.read()
    except IncompleteRead as error:
        body = error.partial
    return response.status, response.reason, response.getheaders(), body


def _follow_httpx(httpx: Any) -> None:
    class Tapped(httpx.SyncByteStream, httpx.AsyncByteStream):
        def __init__(self, stream: Any, exchange: Exchange) -> None:
            self._stream, self._exchange = stream, exchange

        def __iter__(self) -> Iterator[bytes]:
            yield from map(self._exchange.add, self._stream)

        async def __aiter__(self) -> AsyncIterator[bytes]:
            async for piece in self._stream:
                yield self._exchange.add(piece)

        def close(self) -> None:
            self._exchange.finish()
            self._stream.close()

        async def aclose(self) -> None:
            self._exchange.finish()
            await self._stream.aclose()

    def asked(request: Any) -> Request:
        can_be_read_twice = type(request.stream).__name__ in ("ByteStream", "MultipartStream")
        is_plain = can_be_read_twice and int(request.headers.get("content-length", MOST_BYTES)) < MOST_BYTES
        body = b"".join(request.stream) if is_plain or isinstance(request.stream, httpx.ByteStream) else None
        return request.method, str(request.url), request.headers.raw, body

    def served(exchange: Exchange, reply: dict[str, Any], request: Any) -> Any:
        reason, headers, body = parts_of(exchange.served(reply), request.method)
        extensions = {"reason_phrase": reason.encode()}
        return httpx.Response(
            reply["status"], headers=headers, stream=httpx.ByteStream(body), extensions=extensions
        )

    def tapped(exchange: Exchange, response: Any) -> Any:
        with exchange.guarded():
            head = response.status_code, response.reason_phrase, response.headers.raw
            exchange.listen(lambda body: (*head, body))
            if response.is_closed:  # a mock has made it, with all its content
                exchange.add(response.content)
                exchange.finish()
            else:
                response.stream = Tapped(response.stream, exchange)
        return response

    send = method_of(httpx.HTTPTransport, "handle_request")
    asend = method_of(httpx.AsyncHTTPTransport, "handle_async_request", is_async=True)

    @wraps(send)
    def sending(transport: Any, request: Any) -> Any:
        if (exchange := Exchange.begin(sys._getframe(1), partial(asked, request))) is None:
            return send(transport, request)
        with exchange.call:
            if known := exchange.call.known:
                return served(exchange, known.get(), request)
            return tapped(exchange, send(transport, request))

    @wraps(asend)
    async def asending(transport: Any, request: Any) -> Any:
        if (exchange := Exchange.begin(sys._getframe(1), partial(asked, request))) is None:
            return await asend(transport, request)
        with exchange.call:
            if known := exchange.call.known:
                return served(exchange, await known.aget(), request)
            return tapped(exchange, await asend(transport, request))

    httpx.HTTPTransport.handle_request, httpx.AsyncHTTPTransport.handle_async_request = sending, asending


def _follow_urllib3(urllib3: Any) -> None:
    send = method_of(urllib3.HTTPConnectionPool, "urlopen")

    @wraps(send)
    def sending(
        pool: Any, method: str, url: str, body: Any = None, headers: Any = None, *more: Any, **named: Any
    ) -> Any:
        def asked() -> Request:
            whole = f"{pool.scheme}://{pool.host}:{pool.port}{url}" if url.startswith("/") else url
            return method, whole, (pool.headers if headers is None else headers).items(), _bytes_of(body)

        if (exchange := Exchange.begin(sys._getframe(1), asked)) is None:
            return send(pool, method, url, body, headers, *more, **named)
        with exchange.call:
            if known := exchange.call.known:
                raw = parsed(as_sent(exchange.served(known.get()), method), method)
                options = {
                    name: named[name] for name in ("preload_content", "decode_content") if name in named
                }
                head = {
                    "status": raw.status,
                    "reason": raw.reason,
                    "version": raw.version,
                    "request_url": url,
                }
                return urllib3.HTTPResponse(
                    raw, raw.getheaders(), original_response=raw, request_method=method, **head, **options
                )
            return _tapped_by_urllib3(exchange, send(pool, method, url, body, headers, *more, **named))

    urllib3.HTTPConnectionPool.urlopen = sending


def _tapped_by_urllib3(exchange: Exchange, response: Any) -> Any:
    with exchange.guarded():
        head, loaded = (response.status, response.reason, list(response.headers.items())), response._body
        exchange.listen(lambda body: (*head, body))
        if loaded is None:
            _tap(exchange, response._fp)
        else:
            exchange.add(loaded)
            exchange.finish()
    return response


class _TappedFile:
    """Stands between a response of `http.client` and its socket."""

    def __init__(self, file: Any, exchange: Exchange) -> None:
        self._file, self._exchange = file, exchange

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._file, name)
        if name in ("read", "read1", "readline"):
            return lambda *given: self._exchange.add(found(*given))
        return found

    def readinto(self, buffer: Any) -> int:
        size: int = self._file.readinto(buffer)
        self._exchange.add(memoryview(buffer)[:size].tobytes())
        return size

    def close(self) -> None:
        self._exchange.finish()
        self._file.close()


def _tap(exchange: Exchange, response: Any) -> None:
    head, is_chunked = (response.status, response.reason, response.getheaders()), response.chunked
    exchange.listen(lambda body: (*head, _read_so_far(_IN_CHUNKS + body, "GET")[3] if is_chunked else body))
    if response.fp is None:
        exchange.finish()
    else:
        response.fp = _TappedFile(response.fp, exchange)


def _follow_urllib(urllib: Any) -> None:
    send = method_of(urllib.AbstractHTTPHandler, "do_open")

    @wraps(send)
    def sending(handler: Any, connection: Any, request: Any, **named: Any) -> Any:
        def asked() -> Request:
            return request.get_method(), request.full_url, request.header_items(), _bytes_of(request.data)

        if (exchange := Exchange.begin(sys._getframe(1), asked)) is None:
            return send(handler, connection, request, **named)
        with exchange.call:
            if known := exchange.call.known:
                method = request.get_method()
                response: Any = parsed(as_sent(exchange.served(known.get()), method), method)
                response.url, response.msg = request.full_url, response.reason  # as do_open leaves it
            else:
                response = send(handler, connection, request, **named)
                with exchange.guarded():
                    _tap(exchange, response)
            return response

    urllib.AbstractHTTPHandler.do_open = sending


class _CannedServer(asyncio.Protocol):
    """Answers one request with the bytes that it was given, and takes all that it is sent."""

    def __init__(self, reply: bytes) -> None:
        self._reply = reply

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        if self._reply:
            self._transport.write(self._reply)
            head = self._reply.partition(b"\r\n\r\n")[0]
            if b"\r\ncontent-length:" not in head and b"\r\ntransfer-encoding:" not in head:
                self._transport.write_eof()
            self._reply = b""


def _follow_aiohttp(aiohttp: Any) -> None:
    """Its responses cannot be built by hand, so a served one is read from a pair of sockets."""
    connect = method_of(aiohttp.BaseConnector, "connect", is_async=True)

    def asked(request: Any) -> Request:
        body = request.body
        if hasattr(body, "boundary"):  # a form of several parts
            body = object()
        return (
            request.method,
            str(request.url),
            request.headers.items(),
            _bytes_of(getattr(body, "_value", body)),
        )

    async def served(connector: Any, request: Any, sent: bytes) -> Any:
        loop, (ours, theirs) = asyncio.get_running_loop(), socket.socketpair()
        await loop.create_connection(lambda: _CannedServer(sent), sock=theirs)
        _, protocol = await loop.create_connection(connector._factory, sock=ours)
        protocol.force_close()  # so that it is not kept for another request
        return aiohttp.connector.Connection(connector, request.connection_key, protocol, loop)

    def tapped(exchange: Exchange, connection: Any, method: str) -> Any:
        protocol, transport = connection.protocol, connection.transport

        def receive(data: bytes) -> None:
            type(protocol).data_received(protocol, exchange.add(data))

        def release() -> None:
            vars(protocol).pop("data_received", None)
            with suppress(Exception):  # it is closed
                transport.set_protocol(protocol)
            exchange.finish()

        with exchange.guarded():
            exchange.listen(lambda sent: _read_so_far(sent, method))
            protocol.data_received = receive
            transport.set_protocol(protocol)  # uvloop looks its methods up only then
            connection.add_callback(release)
        return connection

    @wraps(connect)
    async def connecting(connector: Any, req: Any, *more: Any, **named: Any) -> Any:
        is_a_socket = "upgrade" in req.headers  # a WebSocket is no request and reply
        if is_a_socket or (exchange := Exchange.begin(sys._getframe(1), partial(asked, req))) is None:
            return await connect(connector, req, *more, **named)
        with exchange.call:
            if known := exchange.call.known:
                return await served(connector, req, as_sent(exchange.served(await known.aget()), req.method))
            return tapped(exchange, await connect(connector, req, *more, **named), req.method)

    aiohttp.BaseConnector.connect = connecting
