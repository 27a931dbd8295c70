"""Requests, retrievers, embeddings, token counts and the store are served, unless they have changed."""

import http.client
import io
import json
import os
import urllib.request
import uuid
from contextlib import closing
from types import SimpleNamespace

import aiohttp
import httpx
import openai
import pytest
import requests
import urllib3
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import HumanMessage
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import ChatOpenAI
from langgraph.config import get_store
from langgraph.store.memory import InMemoryStore
from support.fake_model import ask
from support.outside_graphs import EFFECTS, TOKEN, Shelf, Vectors
from support.provider_server import ProviderServer
from support.replays import changing, giving, recorded, update, without_effects
from support.running import cli

from loopscope.model.errors import LoopscopeError
from loopscope.recordings import reader

KEY = "k3y-0123456789abcdefghij"


def by_urllib(url, body):
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Authorization": f"Bearer {KEY}"})
    with urllib.request.urlopen(request) as reply:
        return [reply.status, reply.headers["retry-after"], reply.read().hex() if "packed" not in url else ""]


async def by_aiohttp(url, body):
    async with (
        aiohttp.ClientSession() as session,
        session.post(url, json=body, headers={"X-Api-Key": KEY}) as reply,
    ):
        return [reply.status, reply.headers["retry-after"], await reply.json()]


async def by_async_httpx(url, body):
    async with httpx.AsyncClient(follow_redirects=True) as client:
        return (await client.post(url, json=body, auth=("me", KEY))).json()


def by_httpx(url, body):
    with httpx.stream("POST", url, json=body, params={"api_key": KEY}, follow_redirects=True) as reply:
        return [reply.status_code, reply.headers["retry-after"], "".join(reply.iter_text())]


CLIENTS = {
    "httpx": by_httpx,
    "async httpx": by_async_httpx,
    "requests": lambda url, body: requests.post(url, data=body, headers={"api-key": KEY}).json(),
    "urllib3": lambda url, body: urllib3.request("POST", url, json=body).json(),
    "urllib": by_urllib,
    "aiohttp": by_aiohttp,
}


def asking(client, url, body):
    async def in_a_coroutine():
        return await CLIENTS[client](url, body)

    return in_a_coroutine if client in ("aiohttp", "async httpx") else lambda: CLIENTS[client](url, body)


@pytest.mark.matrix
@pytest.mark.parametrize("page", ["plain", "packed", "pieces", "moved"])
@pytest.mark.parametrize("client", CLIENTS)
def test_a_request_is_served_and_no_key_is_kept(client, page, url, path):
    assert changing(path, asking(client, f"{url}/{page}", {"n": 1})) is None
    assert KEY not in path.read_text()
    assert reader.load(path).unrecorded() == []


@pytest.mark.parametrize("client", CLIENTS)
def test_a_request_that_changed_is_a_difference_and_is_not_sent(client, url, path):
    found = changing(path, *(asking(client, f"{url}/pay", {"amount": amount}) for amount in (5, 50)))
    assert (found.kind, found.node, f"the request POST {url}/pay" in found.what) == ("request", "work", True)


@pytest.mark.parametrize("page", ["login", "login/packed", "login/zstd"])
def test_no_secret_of_a_reply_is_kept(page, url, path):
    def work():
        reply = httpx.get(f"{url}/{page}")
        return [reply.json()["n"], bool(reply.cookies["session"])]

    assert changing(path, work) is None
    reply = reader.load(path).steps[-1].calls[0].result["returned"]
    assert "body" in reply
    assert [one for one in (TOKEN, TOKEN[::-1], TOKEN.upper()) if one in path.read_text()] == []


@pytest.mark.parametrize(
    "both",
    [
        [{"headers": {"X-Amz-Target": name}} for name in ("GetItem", "DeleteItem")],
        [{"headers": {"Idempotency-Key": name}} for name in ("refund-A7", "refund-A7-try2")],
        [{"headers": {"Idempotency-Key": name}} for name in ("refund-A7", str(uuid.uuid4()))],
        [{"params": {"key": f"reports/{name}/2026.csv"}} for name in ("ann", "bob")],
    ],
)
def test_a_header_or_a_parameter_that_is_no_key_counts(both, url, path):
    assert (
        changing(path, *(lambda given=given: httpx.get(url, **given).json() for given in both)).kind
        == "request"
    )


def test_an_idempotency_key_that_a_client_makes_up_does_not_count(url, path):
    def work():
        return httpx.post(url, headers={"Idempotency-Key": str(uuid.UUID(bytes=os.urandom(16)))}).json()

    assert changing(path, work) is None


def test_no_real_tool_is_given_a_stand_in_from_a_reply(url, path):
    graph = giving(lambda: httpx.get(f"{url}/login").json()["n"])
    with pytest.raises(LoopscopeError, match="no real tool is given that"):
        without_effects(recorded(graph, path, ask()), graph, live_tools=True)


def test_a_response_that_a_mock_has_made_is_handed_on(path):
    class Mocked(http.client.HTTPConnection):
        def request(self, *given, **named):
            pass

        def getresponse(self):
            return SimpleNamespace(reason="OK", code=200, info=dict, said="Hi")

    def work():
        (request := urllib.request.Request("http://127.0.0.1:9/")).timeout = 1
        return urllib.request.HTTPHandler().do_open(Mocked, request).said

    made = reader.load(recorded(giving(work), path, ask()))
    assert (made.steps[-1].state["x"], "used the reply of GET" in made.unrecorded()[0]) == ("Hi", True)


def test_a_request_that_is_new_or_gone_is_a_difference(url, path):
    def with_it():
        httpx.get(url)

    assert [changing(path, *pair).kind for pair in ((with_it, lambda: None), (lambda: None, with_it))] == [
        "request"
    ] * 2


@pytest.mark.parametrize("client", ["httpx", "requests", "urllib"])
def test_a_request_that_failed_fails_again(client, path):
    def work():
        try:
            return CLIENTS[client]("http://127.0.0.1:9/", {})
        except (OSError, httpx.ConnectError) as error:
            return [type(error).__name__, str(error)]

    assert changing(path, work) is None


def test_a_providers_own_sdk_is_served(url, path):
    def work():
        client = openai.OpenAI(base_url=url, api_key=KEY)
        return client.chat.completions.create(model="m", messages=[]).choices[0].message.content

    assert changing(path, work) is None


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_the_request_of_a_model_that_streams_is_no_call_of_its_node(provider, path):
    async def work():
        kind = ChatOpenAI if provider == "openai" else ChatAnthropic
        model = kind(model="claude-x", base_url=server.url(provider), api_key=KEY, max_retries=0)
        return [chunk.content async for chunk in model.astream("Hi")]

    with closing(ProviderServer()) as server:
        assert changing(path, work) is None
    assert reader.load(path).unrecorded() == []


def test_an_upload_is_compared_or_else_differs(url, path):
    def sending(make):
        return lambda: requests.post(url, data=make()).json()

    same, other = (sending(lambda data=data: io.BytesIO(data)) for data in (b"a", b"b"))
    assert (changing(path, same), changing(path, same, other).got) == (None, "b")
    assert changing(path, sending(lambda: iter([b"a"]))).expected == "(unknown)"


@pytest.mark.slow
def test_a_request_at_import_is_served_unless_it_has_changed(url, project):
    source = f"""
        import httpx
        from langgraph.graph import START, MessagesState, StateGraph
        PROMPT = httpx.get("{url}/prompt").text
        builder = StateGraph(MessagesState).add_node("say", lambda state: {{"messages": [PROMPT]}})
        graph = builder.add_edge(START, "say").compile()
    """
    project({"app.py": source})
    assert "cannot be recorded" not in cli("run", "app.py:graph", "--input", "x", "--record", "a.json").err
    EFFECTS.clear()
    assert cli("replay", "a.json").status == 0
    project({"app.py": source.replace("/prompt", "/other")})
    assert ("a request to 127.0.0.1 was refused" in cli("replay", "a.json").err, EFFECTS) == (True, [])


def test_a_models_error_has_its_headers_and_body(url, path):
    def work():
        try:
            return ChatOpenAI(model="m", base_url=f"{url}/busy", api_key=KEY, max_retries=0).invoke("Hi")
        except openai.RateLimitError as error:
            return [error.response.headers["retry-after"], error.response.json()["n"], error.request.method]

    assert changing(path, work) is None


def test_a_count_of_tokens_is_served(url, path):
    def counting(text):
        model = ChatAnthropic(model="claude-x", base_url=url, api_key=KEY, max_retries=0)
        return lambda: model.get_num_tokens_from_messages([HumanMessage(text)])

    assert changing(path, counting("Hi")) is None
    assert "it tried to use a request to 127.0.0.1" in changing(path, counting("Hi"), counting("Ho")).got


async def in_a_coroutine():
    return [(await Shelf().ainvoke("q"))[0], await Vectors().aembed_documents(["a", "b"])]


def of_a_vector_store():
    store = InMemoryVectorStore.from_texts(["a", "b"], Vectors(), ids=["1", "2"])
    return [store.as_retriever().invoke("q"), store.similarity_search("q")]


@pytest.mark.parametrize("work", [lambda: Shelf().invoke("q"), in_a_coroutine, of_a_vector_store])
def test_retrievers_and_embeddings_are_served(work, path):
    assert changing(path, work) is None


@pytest.mark.parametrize(
    ("before", "after", "what"),
    [
        (lambda: Shelf().invoke("a"), lambda: Shelf().invoke("b"), "query in the call of Shelf"),
        (lambda: Shelf().invoke("a"), lambda: Shelf(k=2).invoke("a"), "settings.k in the call of Shelf"),
        (
            lambda: Vectors().embed_query("a"),
            lambda: Vectors().embed_query("b"),
            "text in the call of Vectors",
        ),
    ],
)
def test_another_query_is_a_difference(before, after, what, path):
    assert changing(path, before, after).what == what


def remembering(store, note):
    def work():
        known = get_store().get(("users",), "ann")
        get_store().put(("users",), "ann", {"likes": [*known.value["likes"], note]})
        return [known.key, known.created_at, [one.value for one in get_store().search(("users",))]]

    return giving(work).copy({"store": store})


def test_what_the_store_held_is_served_and_a_changed_write_is_a_difference(path):
    (store := InMemoryStore()).put(("users",), "ann", {"likes": ["tea"]})
    recorded(remembering(store, "jazz"), path, ask())
    assert without_effects(path, remembering(empty := InMemoryStore(), "jazz")) is None
    assert empty.get(("users",), "ann").value == {"likes": ["tea", "jazz"]}
    found = without_effects(path, remembering(InMemoryStore(), "rock"))
    assert (found.what, found.got) == ("value.likes[1] in the call of the store's put", "rock")


def test_an_update_makes_no_changed_request_unasked(url, path):
    recorded(giving(lambda: httpx.get(f"{url}/a").json()), path, ask())
    EFFECTS.clear()
    with pytest.raises(LoopscopeError, match="--tools live"):
        update(path, giving(lambda: httpx.get(f"{url}/b").json()))
    assert EFFECTS == []


def test_a_request_is_a_span_of_the_run(url, path):
    recorded(giving(lambda: httpx.get(f"{url}/a?q=1").json()), path, ask())
    spans = [json.loads(line) for line in cli("show", "last", "--db", path, "--json").out.splitlines()]
    [span] = (one for one in spans if one.get("kind") == "http")
    detail = json.loads(cli("show", "last", "--db", path, "--json", "--span", span["id"]).out)
    assert (span["name"], detail["input"]["query"], detail["output"]["status"]) == (
        f"GET {url}/a",
        {"q": "1"},
        200,
    )
