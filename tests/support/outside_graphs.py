"""Graphs that read the clock, make ids, use files, stores and HTTP, and a server on loopback for them."""

import gzip
import itertools
import json
import operator
import random
import threading
import uuid
from collections import Counter
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Annotated, Any

import zstandard
from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import tool
from langgraph._internal._constants import CONFIG_KEY_SEND
from langgraph.config import get_config, get_store, get_stream_writer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from support.fake_model import FakeModel, scripted

TOKEN = "t0k3n0123456789abcdefgh"
EFFECTS = []  # each thing that really ran
_numbers = itertools.count()


def really(what):
    """No two results are the same."""
    EFFECTS.append(what)
    return next(_numbers)


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.close_connection = "Transfer-Encoding" in self.headers  # its body is left unread
        number = really(self.path)
        message = {"role": "assistant", "content": f"reply {number}"}
        reply = {"n": number, "input_tokens": number, "choices": [{"index": 0, "message": message}]}
        body = json.dumps(reply | ({"access_token": TOKEN} if "login" in self.path else {})).encode()
        self.send_response(429 if "busy" in self.path else 302 if "moved" in self.path else 200)
        headers = {"Content-Type": "application/json", "Retry-After": 7, "Location": "/there"}
        if "login" in self.path:
            headers |= {"Set-Cookie": f"session={TOKEN[::-1]}", "Location": f"/there?sig={TOKEN.upper()}"}
        if "packed" in self.path:
            body, headers["Content-Encoding"] = gzip.compress(body), "gzip"
        if "zstd" in self.path:
            body, headers["Content-Encoding"] = zstandard.compress(body), "zstd"
        if "pieces" in self.path:
            pieces = [body[:9], body[9:], b""]
            body = b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in pieces)
        headers |= (
            {"Transfer-Encoding": "chunked"} if "pieces" in self.path else {"Content-Length": len(body)}
        )
        for header in headers.items():
            self.send_header(*header)
        self.wfile.write(b"".join([*self._headers_buffer, b"\r\n", body]))
        self._headers_buffer = []

    do_GET = do_POST

    def log_message(self, *given):
        pass


class Shelf(BaseRetriever):
    k: int = 1

    def _get_relevant_documents(self, query, *, run_manager):
        return [Document(f"{query} {really('search')}", metadata={"page": 1})] * self.k


class Vectors(Embeddings):
    def embed_documents(self, texts):
        return [[0.1, really("embed")] for _ in texts]

    def embed_query(self, text):
        return self.embed_documents([text])[0]


class State(MessagesState):
    out: Annotated[list, operator.add]
    files: Annotated[dict, operator.or_]
    x: Any


@tool
def write_file(name: str) -> str:
    """Writes to the state, the store and the stream, as deepagents' tools do."""
    text = f"Draft {really('write')} of {datetime.now(UTC)}. " + "Lorem ipsum. " * 20
    get_config()["configurable"][CONFIG_KEY_SEND]([("files", {name: {"content": text}})])
    get_store().put(("files",), name, {"text": text})
    get_stream_writer()({"wrote": name})
    return f"Wrote {name}"


@tool
def count_words(text: str) -> Any:
    """Counts."""
    return Counter({text: really("count"), "the": 1})


def writer(name):
    """An agent that writes a file."""
    return create_agent(scripted([("write_file", {"name": name})], "Done."), [write_file], state_schema=State)


def everything():
    """The graph of the fixture of format 2. It must stay as it is."""
    model = FakeModel(respond=lambda messages: f"Reply {really('model')}")

    def prepare(state):
        found = Shelf().invoke("refunds")[0].page_content
        said = "".join(chunk.text for chunk in model.stream(f"It is {datetime.now():%I:%M %p}. {found}"))
        top = count_words.invoke({"text": "a"}).most_common(1)[0][0]
        return {"out": [said, str(uuid.uuid4()), random.random(), top, Vectors().embed_query("x")]}

    def writing(name):
        return lambda state: {"files": writer(name).invoke({"messages": ["Write."]})["files"]}

    def read(state):
        return {"x": get_store().get(("files",), "b").value, "files": {"c": {"content": "Short."}}}

    steps = [prepare, *((name, writing(name)) for name in "ab"), read]
    return StateGraph(State).add_sequence(steps).add_edge(START, "prepare").compile(store=InMemoryStore())
