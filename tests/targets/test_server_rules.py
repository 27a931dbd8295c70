"""A project's graphs are loaded as a LangGraph server loads them."""

import json

import pytest
from support.running import cli

import loopscope
from loopscope.targets.project import read_project

PRELUDE = """
import asyncio, os
from contextlib import asynccontextmanager, contextmanager
from typing import TypedDict
from langgraph.config import get_config, get_store
from langgraph.graph import START, StateGraph
from langgraph_sdk.runtime import ServerRuntime

class State(TypedDict, total=False):
    out: object

def doing(node):
    return StateGraph(State).add_node("node", node).add_edge(START, "node").compile()

def saying(value):
    return doing(lambda state: {"out": value})
"""


@pytest.fixture
def serve(project):
    def serve(source, *words, files=(), **keys):
        config = {"dependencies": ["."], "graphs": {"g": "./g.py:make"}, **keys}
        project({"g.py": PRELUDE + source, "langgraph.json": json.dumps(config), **dict(files)})
        result = cli("run", ".", "--input", "{}", "--json", *words)
        assert result.out, result.err
        return json.loads(result.out.splitlines()[-1]), result.err

    return serve


@pytest.mark.matrix
@pytest.mark.parametrize(
    "factory",
    [
        "def make(cfg=None): return saying('configurable' in cfg)",
        "def make(runtime): return saying('configurable' in runtime)",
        "def make(runtime_config: dict): return saying('configurable' in runtime_config)",
        "def make(a, b: ServerRuntime): return saying('configurable' in a and b.user is None)",
        "def make(a: 'ServerRuntime[Unknown]', b): return saying('configurable' in b and a.user is None)",
        "def make(rt: ServerRuntime): return saying(type(rt).__module__ == 'langgraph_sdk.runtime')",
        "def make(config): return saying(asyncio.get_running_loop().is_running())",
        "def make(rt: ServerRuntime): return saying(get_store() is rt.store)",
        "async def make(rt: ServerRuntime): return saying(get_store() is rt.store)",
        "@contextmanager\ndef make(rt: ServerRuntime): yield saying(get_store() is rt.store)",
        "@asynccontextmanager\nasync def make(rt: ServerRuntime): yield saying(get_store() is rt.store)",
        "def make(config): return saying(get_config()['configurable']['graph_id'] == 'g')",
    ],
)
def test_a_factory_gets_what_a_server_gives_it(serve, factory):
    end, notes = serve(factory)
    assert (end["values"], notes) == ({"out": True}, "")


def test_a_factory_is_told_the_runs_own_thread_id_and_context(serve):
    source = "def make(c, rt: ServerRuntime): return saying([c['configurable']['thread_id'], rt.context])"
    end, _ = serve(source, "--context", '{"a": 1}')
    assert end["values"]["out"] == [end["thread_id"], {"a": 1}]


def test_a_node_finds_the_assistant_id_that_a_server_derives(serve):
    source = "make = doing(lambda state, config: {'out': config['configurable']['assistant_id']})"
    end, _ = serve(source, graphs={"agent": "./g.py:make"})
    assert end["values"]["out"] == "fe096781-5601-53d2-b2f6-0d3403f7e9ca"


def test_a_dependency_needs_no_leading_dot(serve):
    files = {"libs/shared/far_module.py": "X = 7"}
    source = "import far_module\nmake = saying(far_module.X)"
    assert serve(source, files=files, dependencies=["libs/shared", "langchain>=1"])[0]["values"] == {"out": 7}


SEARCH = """
def embed(texts):
    return [[1.0, 0.0] if "pizza" in text or "food" in text else [0.0, 1.0] for text in texts]

def search(state):
    for key, text in enumerate(["cats", "pizza", "Oslo"]):
        get_store().put(("m",), str(key), {"text": text})
    return {"out": get_store().search(("m",), query="food", limit=1)[0].value["text"]}

make = doing(search)
"""


def test_the_store_searches_by_meaning(serve):
    end, _ = serve(SEARCH, store={"index": {"embed": "./g.py:embed", "dims": 2, "fields": ["text"]}})
    assert end["values"] == {"out": "pizza"}


def test_without_its_embeddings_a_search_fails_and_does_not_guess(serve):
    end, notes = serve(SEARCH, store={"index": {"embed": "./g.py:missing", "dims": 2}})
    assert "store.index.embed" in end["error"]
    assert "has no attribute 'missing'" in notes


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("source", "keys", "note"),
    [
        ("make = saying(1)", {"env": {"SET_IN_THE_SHELL": "file"}}, "Your shell's SET_IN_THE_SHELL is used"),
        ("make = saying(1)", {"auth": {"path": "./g.py:auth"}}, "auth is not applied"),
        ("def make(config, debug=False): return saying(1)", {}, "server would refuse"),
        (
            "def make():\n return saying(asyncio.new_event_loop().run_until_complete(asyncio.sleep(0, 1)))",
            {},
            "loop of its own",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:coroutine 'sleep' was never awaited")
def test_a_difference_from_a_server_is_said(serve, monkeypatch, source, keys, note):
    monkeypatch.setenv("SET_IN_THE_SHELL", "shell")
    end, notes = serve(source, **keys)
    assert end["values"] == {"out": 1}
    assert note in notes


def test_a_javascript_graph_is_named_as_one_and_is_not_the_first(project):
    folder = project({"langgraph.json": '{"graphs": {"js": "./agent.ts:graph", "py": "./g.py:make"}}'})
    assert "js is a JavaScript graph" in cli("run", ".:js", "--input", "{}").err
    assert read_project(folder / "langgraph.json").first_graph == "py"


def test_outside_a_project_other_arguments_keep_their_defaults(project):
    project({"g.py": PRELUDE + "def make(model='small'): return saying(model)"})
    assert loopscope.load("g.py:make").invoke({}) == {"out": "small"}


def test_a_changed_key_calls_for_a_reload(project, loader):
    project(
        {"g.py": PRELUDE + "make = saying(1)\nmake.name = os.environ['SHOP_KEY']", ".env": "SHOP_KEY=old"}
    )
    target = loader.target("g.py:make")
    project({".env": "SHOP_KEY=new"})
    assert target.changed_files() == [".env"]
    assert loader.current(target, {}, None).graph.shape.name == "new"


def test_an_example_input_is_found_for_a_name_with_a_dash(project):
    files = {"langgraph.json": '{"graphs": {"order-agent": "g.py:g"}}', "inputs/order-agent.json": "{}"}
    assert read_project(project(files) / "langgraph.json").example("order-agent") == "{}"
