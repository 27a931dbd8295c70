"""One Agent Server: every request that is made of it, and what each failure means."""

import math
import os
import weakref
from collections.abc import Callable
from functools import cache
from typing import Any

import httpx
from langgraph_sdk.client import SyncLangGraphClient
from pydantic import TypeAdapter

from loopscope.model.commands import StoreContents
from loopscope.model.errors import LoopscopeError, StorageError
from loopscope.model.version import VERSION
from loopscope.privacy.marks import HIDDEN
from loopscope.sources.agent_server import records
from loopscope.sources.agent_server.access import NO_ACCESS, Access, checked_url
from loopscope.stores.sqlite import SqliteDatabase
from loopscope.values.plain import plain, shorten

MOST_A_PAGE = 1000  # the server's own limit
_SECONDS_VARIABLE = "LOOPSCOPE_SERVER_SECONDS"
_ANSWER_SECONDS, _CONNECT_SECONDS = 60.0, 10.0
_STORE_PAGE = 100
_CHECK_THE_URL = "Check that the URL is the API's own, such as http://127.0.0.1:2024."
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class NotOnServer(StorageError):
    """The server says that it has no such thing."""


class Refused(StorageError):
    """The server does not let this user read that."""


class ServerFailed(StorageError):
    """The server met an error of its own."""


class AgentServer(SqliteDatabase):
    """It stands wherever another program's database does. As a database it is empty.

    That is the truth: Loopscope has stored no settings, summary or breakpoints of a server's threads.
    """

    is_a_server = True

    def __init__(self, url: str, access: Access = NO_ACCESS) -> None:
        super().__init__(None)
        self.label, self.read_only, self.is_in_memory = checked_url(url), True, False
        self._access, self._headers, self._seconds = access, access.headers(), _seconds_to_wait()
        # The SDK's own `get_sync_client` looks for keys in the environment, and connects six times.
        try:
            http = httpx.Client(
                base_url=self.label,
                headers={"user-agent": f"loopscope/{VERSION}", **self._headers},
                timeout=httpx.Timeout(self._seconds, connect=min(self._seconds, _CONNECT_SECONDS)),
                transport=httpx.HTTPTransport(),  # which takes SSL_CERT_FILE, and no proxy
                follow_redirects=False,
                event_hooks={"response": [_refuse_a_redirect]},
            )
        except (httpx.InvalidURL, OSError) as error:
            raise LoopscopeError(f"Cannot use {self.label}: {error}. Check it, and SSL_CERT_FILE.") from None
        self._client = SyncLangGraphClient(http)
        weakref.finalize(self, http.close)  # not on `release`, since another thread may still be reading

    def _connect_to_read(self) -> Any:
        return self._connect_to_write()  # in memory

    def threads(self, **options: Any) -> list[records.Thread]:
        return self._read(list[records.Thread], lambda: self._client.threads.search(**options))

    def count(self, **options: Any) -> int:
        return self._read(int, lambda: self._client.threads.count(**options))

    def thread(self, id: str) -> records.Thread:
        return self._read(records.Thread, lambda: self._client.threads.get(id))

    def states(self, id: str, namespace: str, limit: int, before: str | None) -> list[records.State]:
        """Newest first."""
        # The server refuses both forms of `before` that the SDK's types allow.
        options: dict[str, Any] = {"before": before and {"configurable": {"checkpoint_id": before}}}
        options |= {"limit": limit, "checkpoint": {"checkpoint_ns": namespace}}
        return self._read(list[records.State], lambda: self._client.threads.get_history(id, **options))

    def runs(self, id: str, **options: Any) -> list[records.ServerRun]:
        """Newest first."""
        return self._read(list[records.ServerRun], lambda: self._client.runs.list(id, **options))

    def graph_names(self) -> list[str]:
        search = self._client.assistants.search
        found = self._read(list[records.Assistant], lambda: search(limit=MOST_A_PAGE, select=["graph_id"]))
        return sorted({one.graph_id for one in found})

    def drawing(self, assistant: str) -> records.Drawing:
        """With its subgraphs opened up."""
        return self._read(records.Drawing, lambda: self._client.assistants.get_graph(assistant, xray=True))

    def store(self, skip: int) -> StoreContents:
        # By default, reading an item would give it longer to live.
        options: dict[str, Any] = {"limit": _STORE_PAGE + 1, "offset": skip, "refresh_ttl": False}
        found = self._read(records.StorePage, lambda: self._client.store.search_items([], **options)).items
        items = list(map(plain, found[:_STORE_PAGE]))
        return StoreContents("server's store", items, len(found) > _STORE_PAGE)

    def _read(self, kind: Any, request: Callable[[], Any]) -> Any:
        try:
            return _adapter(kind).validate_python(request())
        except httpx.HTTPStatusError as error:
            raise self._explain_status(error) from None
        except (httpx.ConnectError, httpx.ConnectTimeout, UnicodeError) as error:
            raise StorageError(
                f"Cannot connect to {self.label}: {self._quoted(error)}. "
                "Check the URL, and that the server is running."
            ) from None
        except httpx.TimeoutException:
            raise StorageError(
                f"{self.label} timed out: it gave no answer in {self._seconds:g} s. "
                f"Try again, or set {_SECONDS_VARIABLE} to wait longer."
            ) from None
        except httpx.HTTPError as error:
            raise StorageError(
                f"The connection to {self.label} broke: {self._quoted(error)}. Try again."
            ) from None
        except ValueError:  # no JSON, or not the JSON that was expected
            raise StorageError(
                f"{self.label} does not answer as an Agent Server does. {_CHECK_THE_URL}"
            ) from None

    def _explain_status(self, error: httpx.HTTPStatusError) -> StorageError:
        response, label = error.response, self.label
        status = response.status_code
        said = f"{status}: {self._quoted(error).removeprefix(f'{status} ')}"
        if status < 400:
            place = self._quoted(response.headers.get("location", "elsewhere").partition("?")[0])
            return StorageError(
                f"{label} redirects to {place}. Loopscope follows no redirect, so that no key reaches "
                "another host. If that is your server, open its URL."
            )
        if status in (401, 403) and (sent := [variable for _, variable in self._access.variables]):
            return Refused(
                f"{label} refused what is in {' and '.join(sent)} ({said}). "
                "Check that the key is this server's, and may read that."
            )
        if status in (401, 403):
            return Refused(
                f"{label} wants a key, and none was sent ({said}). Name the variable that holds it: with "
                "--key-env or --header-env, or on the page when you open the server."
            )
        if status in (404, 405):
            return NotOnServer(f"{label} has nothing at {response.url.path} ({said}). {_CHECK_THE_URL}")
        if status == 429:
            wait = response.headers.get("retry-after", "")
            when = f"in {wait} s" if wait.isdecimal() else "in a moment"
            return StorageError(f"{label} has had too many requests ({said}). Try again {when}.")
        kind = ServerFailed if status <= 500 else StorageError  # the others are a gateway's, and pass
        return kind(f"{label} could not answer ({said}). Look in the server's log, or try again.")

    def _quoted(self, said: object) -> str:
        """A server may repeat a key that is too short for the general policy to know as one."""
        text = str(said)
        for value in self._headers.values():
            text = text.replace(value.split()[-1], HIDDEN)
        return shorten(text, 200).rstrip(".")


def _refuse_a_redirect(response: httpx.Response) -> None:
    """The SDK would take its empty body for the answer."""
    if response.is_redirect:
        raise httpx.HTTPStatusError("Redirected", request=response.request, response=response)


def _seconds_to_wait() -> float:
    try:
        seconds = float(os.environ.get(_SECONDS_VARIABLE) or _ANSWER_SECONDS)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 24 * 3600:
        raise LoopscopeError(f"{_SECONDS_VARIABLE} must be a number of seconds, such as 300.")
    return seconds
