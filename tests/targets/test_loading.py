import json
import os
import traceback

import pytest
from support.running import counter_source

import loopscope
from loopscope import LoopscopeError

COUNTER = counter_source()


def config(graphs, **more):
    return json.dumps({"dependencies": ["."], "graphs": graphs, **more})


def count(target):
    return loopscope.load(target).invoke({"n": 1})["n"]


@pytest.mark.parametrize(
    ("files", "entry"),
    [
        ({"agent.py": COUNTER}, "./agent.py:graph"),
        ({"agent.py": COUNTER}, {"path": "agent.py:builder", "description": "Not compiled"}),
        ({"agent.py": COUNTER}, ".\\agent.py:graph"),
        ({"src/shop/__init__.py": "", "src/shop/graph.py": COUNTER}, "shop.graph:graph"),
        (
            {"src/shop/__init__.py": "from shop.graph import graph", "src/shop/graph.py": COUNTER},
            "shop.graph:graph",
        ),
        (
            {"src/shop/__init__.py": "from .graph import graph", "src/shop/graph.py": COUNTER},
            "src/shop/graph.py:graph",
        ),
        (
            {"src/shop/parts.py": COUNTER, "src/shop/main.py": "from .parts import graph"},
            "./src/shop/main.py:graph",
        ),
        (
            {"src/shop/parts.py": COUNTER, "src/shop/main.py": "from shop.parts import graph"},
            "./src/shop/main.py:graph",
        ),
        ({"my-agent/v1.2.py": COUNTER}, "./my-agent/v1.2.py:graph"),
        ({"json.py": COUNTER}, "./json.py:graph"),
    ],
)
def test_a_projects_graph_loads_however_it_is_laid_out(project, files, entry):
    project({**files, "langgraph.json": config({"agent": entry})})
    assert [count(target) for target in (".", "langgraph.json", ".:agent", "langgraph.json:agent")] == [2] * 4


def test_a_local_dependency_outside_the_project_can_be_imported(project):
    project(
        {
            "libs/common/src/shared_bits/__init__.py": COUNTER,
            "app/main.py": "from shared_bits import graph",
            "app/langgraph.json": config(
                {"a": "main.py:graph"}, dependencies=[".", "../libs/common", "httpx"]
            ),
        }
    )
    assert count("app") == 2


@pytest.mark.parametrize(
    "factory",
    [
        "def make(): return graph",
        "def make(config): assert 'configurable' in config; return builder",
        "async def make(config: 'RunnableConfig'): return graph",
        "def make(rt: 'ServerRuntime'): assert rt.execution_runtime.store; return graph",
        "def make(runtime, config, debug=False): assert runtime.store and not debug; return graph",
        "@contextmanager\ndef make(config):\n    yield graph",
        "@asynccontextmanager\nasync def make():\n    yield graph",
    ],
)
def test_factories_of_every_form_are_called(project, factory):
    project({"agent.py": f"from contextlib import *\n{COUNTER}\n{factory}\n"})
    assert count("agent.py:make") == 2


def test_a_graph_that_expects_a_store_gets_one(project):
    source = """
        from langgraph.func import entrypoint

        @entrypoint()
        def graph(value, *, store):
            store.put(("n",), "k", {"v": value})
            return store.get(("n",), "k").value["v"]
    """
    project({"agent.py": source})
    assert loopscope.load("agent.py:graph").invoke(5) == 5


@pytest.mark.parametrize("env", [".env.local", {"SHOP_STEP": "7"}])
def test_env_is_a_file_or_a_mapping(project, env):
    source = "import os\n" + counter_source("int(os.environ['SHOP_STEP'])")
    project({"agent.py": source, ".env.local": "\ufeff# keys\r\nexport SHOP_STEP='7'\r\n"})
    project({"langgraph.json": config({"a": "agent.py:graph"}, env=env)})
    assert count(".") == 8


def test_the_shell_wins_over_an_env_file(project, monkeypatch):
    monkeypatch.setenv("SHOP_MODE", "shell")
    project({"agent.py": COUNTER, ".env": "SHOP_MODE=file"})
    count("agent.py:graph")
    assert os.environ["SHOP_MODE"] == "shell"


@pytest.mark.parametrize(
    ("files", "target", "expected"),
    [
        (
            {"a.py": "import os\nimport not_there.sub"},
            "a.py:graph",
            r"(?s)a.py, line 2.*pip install not-there",
        ),
        ({"a.py": "import os\nos.environ['SHOP_KEY']"}, "a.py:graph", r"(?s)SHOP_KEY.*line 2.*\.env"),
        ({"a.py": "def broken(:"}, "a.py:graph", r"(?s)SyntaxError.*a.py, line 1"),
        ({"a.py": "import sys\nsys.exit(3)"}, "a.py:graph", "SystemExit"),
        ({"a.py": COUNTER}, "a.py:app", "no attribute 'app'. Its graphs are: builder, graph"),
        ({"a.py": COUNTER}, "a.py", "Name the graph too.*builder, graph"),
        ({"a.py": "graph = 3"}, "a.py:graph", "is a int, not a graph"),
        ({"a.py": "def graph(model, tools): pass"}, "a.py:graph", "needs an argument 'model'"),
        ({"a.py": COUNTER, ".env": "A=1\n\nnot a setting\n"}, "a.py:graph", "Line 3 of .env"),
        ({}, "a.py:graph", "no file a.py"),
        ({}, ".", "has no langgraph.json"),
        ({"langgraph.json": '{"graphs": {"a": "x",}}'}, ".", "not valid JSON.*line 1"),
        ({"langgraph.json": "{}"}, ".", "lists no graphs"),
        ({"langgraph.json": config({"a": "x", "b": "y"})}, ".", "several graphs: a, b"),
        ({"langgraph.json": config({"a": "x"})}, ".:b", "no graph 'b'"),
        ({"d.json": "[" * 5000 + "]" * 5000}, "d.json", "nested deeper"),
    ],
)
def test_a_target_that_cannot_load_says_why(project, files, target, expected):
    project(files)
    with pytest.raises(loopscope.LoopscopeError, match=expected):
        loopscope.load(target)


def test_a_broken_graph_does_not_hide_the_others(project):
    graphs = {"bad": "bad.py:graph", "odd": 3, "good": "good.py:graph"}
    project({"bad.py": "1 / 0", "good.py": COUNTER, "langgraph.json": config(graphs)})
    assert count(".:good") == 2


def test_loading_again_after_an_edit_gives_the_new_code(project):
    project({"agent.py": counter_source(1)})
    assert count("agent.py:graph") == 2
    project({"agent.py": counter_source(2)})
    assert count("agent.py:graph") == 3


def test_a_traceback_quotes_the_code_that_ran_and_not_a_later_edit(project):
    project({"agent.py": counter_source("1 / 0")})
    graph = loopscope.load("agent.py:graph")
    project({"agent.py": counter_source("1")})
    with pytest.raises(ZeroDivisionError) as failure:
        graph.invoke({"n": 1})
    assert "1 / 0" in traceback.extract_tb(failure.tb)[-1].line


@pytest.mark.parametrize("second", ["b/twin.py", "b/twin/parts.py"])
def test_a_second_project_with_a_module_of_the_same_name_is_refused_and_the_first_goes_on(project, second):
    project({"a/twin.py": counter_source(1), second: counter_source(10), "b/main.py": "import twin"})
    assert count("a/twin.py:graph") == 2
    with pytest.raises(LoopscopeError, match=r"b/twin.* has imported a/twin.py as 'twin'. Load each project"):
        loopscope.load("b/main.py:graph")
    assert count("a/twin.py:graph") == 2


def test_a_shared_factory_is_closed_by_its_last_user_and_opened_again_for_the_next(project, loader):
    factory = "@asynccontextmanager\nasync def make():\n note('open')\n yield graph\n note('closed')"
    note = "def note(text): print(text, file=open('notes', 'a'), flush=True)"
    notes = project({"agent.py": f"from contextlib import *\n{COUNTER}\n{note}\n{factory}\n"}) / "notes"
    target = loader.target("agent.py:make")
    for user in "ab":
        target.acquire(user)
    target.release("a")
    assert (notes.read_text().split(), loader.current(target, {}, None)) == (["open"], target)
    target.release("b")
    assert loader.current(target, {}, None).graph.driver is target.graph.driver
    loader.workers.close()
    assert notes.read_text().split() == ["open", "closed"] * 2
