import ast
import os
import runpy
import subprocess
import sys

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from support.graph_designs import AWKWARD, END, START, design, path, result, setter, texts
from support.random_designs import OWN_CODE, random_design
from support.running import cli, comparable, edges_of

import loopscope
from loopscope.designs.bundle import bundle_of
from loopscope.designs.code import module_source, wiring_source
from loopscope.designs.designs import default_input, design_json, has_store, to_design
from loopscope.designs.graph.presets import GRAPH_PRESETS
from loopscope.designs.literals import literal, long_text

SEEDS = range(int(os.environ.get("LOOPSCOPE_DESIGNS", "20")))
PRESETS = [to_design(one) for one in GRAPH_PRESETS.values()]
ROUNDS = 3
THREAD = {"configurable": {"thread_id": "1"}}
pytestmark = pytest.mark.filterwarnings("ignore:One process cannot keep two projects apart")


def invoked(graph, input):
    """How a plain run ends, or stands after some rounds of answering each question with yes."""
    try:
        graph.invoke(input, THREAD)
        for _ in range(ROUNDS):
            if asked := graph.get_state(THREAD).interrupts:
                graph.invoke(Command(resume={one.id: "yes" for one in asked}), THREAD)
    except Exception as error:
        return type(error).__name__
    state = graph.get_state(THREAD)
    return [one.value for one in state.interrupts] or comparable(state.values)


def stepped(graph, input):
    with loopscope.Debugger(graph) as debugger:
        stop, rounds = debugger.start(input), 0
        while stop.reason == "step" or (stop.reason == "interrupt" and (rounds := rounds + 1) <= ROUNDS):
            asked = {one.id: "yes" for one in stop.interrupts}
            stop = debugger.answer(asked) if asked else debugger.step()
        if stop.error:
            return type(stop.error).__name__
        return [one.value for one in stop.interrupts] or comparable(stop.values)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_design_equals_its_export_in_shape_and_run(seed, project, monkeypatch):
    spec = random_design(seed)
    project({"own.py": OWN_CODE, "exported.py": module_source(spec)})
    monkeypatch.delitem(sys.modules, "own", raising=False)
    store = {"store": InMemoryStore()} if has_store(spec) else {}
    theirs = runpy.run_path("exported.py")["build_graph"](checkpointer=InMemorySaver(), **store)
    ours = loopscope.build(spec)
    assert edges_of(theirs) == edges_of(ours)
    assert {node.name for node in spec.nodes} <= set(theirs.nodes)
    assert invoked(theirs, default_input(spec)) == stepped(ours, default_input(spec))


def test_exports_are_ruff_clean_and_import_nothing_of_ours(tmp_path):
    real = {"name": "ask", "type": "model", "model": "openai:m", "base_url": "http://localhost:1"}
    for number, spec in enumerate([*PRESETS, design([real]), design([]), *map(random_design, SEEDS)]):
        source = module_source(spec)
        assert "loopscope" not in source.lower()
        (tmp_path / f"design_{number}.py").write_text(source, encoding="utf-8")
    options = ["--isolated", "--no-cache", "--target-version=py310", "--extend-select=I,B,UP"]
    command = [sys.executable, "-m", "ruff", "check", *options, "."]
    checked = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout


def test_an_exported_question_is_answered_on_the_terminal(project):
    project({"design.json": design_json(to_design(GRAPH_PRESETS["Approval gate"]))})
    assert cli("export", "design.json", "-o", "gate.py").status == 0
    said = subprocess.check_output([sys.executable, "gate.py"], input="perhaps\nyes\n", text=True)
    assert "Answer yes or no." in said
    assert "Drafted an email of 5 words to sam@example.com" in said
    assert "approved = True" in said


def test_names_prompts_descriptions_and_defaults_stay_text():
    name = '"""); raise SystemExit #\\'
    echo = {"name": name, "type": "model", "prompt": AWKWARD + "{text}", "replies": [{"text": "{last}"}]}
    fill = {
        "name": "f",
        "type": "model",
        "output": "fields",
        "fields": [{"key": "n", "description": AWKWARD}],
    }
    edges = [{"from": START, "routes": [{"to": name, "description": AWKWARD}]}, *path(name, "f", END)]
    state = [{"name": "text", "default": AWKWARD + "{n}"}, {"name": "n", "type": "int"}]
    spec = design([echo, fill], edges, state, name=AWKWARD, question=AWKWARD)
    assert texts(result(spec)) == [AWKWARD, AWKWARD * 2 + "{n}"]
    assert loopscope.build(spec).name == AWKWARD
    assert not any(isinstance(node, ast.Raise) for node in ast.walk(ast.parse(wiring_source(spec))))


@pytest.mark.parametrize("text", [AWKWARD * 9, "x" * 500, "\n" * 200, "word " * 90, "", "\\" * 200])
def test_a_long_text_is_wrapped_and_unchanged(text):
    assert ast.literal_eval(long_text(text, used=90)) == text
    assert ast.literal_eval(literal({"a": [{"b": text}]})) == {"a": [{"b": text}]}


def test_a_key_may_have_the_name_of_something_that_the_module_uses():
    names = ["append", "starts_at", "list", "Any", "Annotated", "operator"]
    state = [{"name": name, "type": "list", "default": [1], "reducer": "append"} for name in names]
    assert result(design([setter("a", append="2")], state=state))["append"] == [1, 2]


def test_the_sample_script_is_written_once_and_can_be_left_out():
    own = {"name": "c", "type": "agent", "loop": {"script": [{"when": "hi", "replies": [{"text": "Hello"}]}]}}
    spec = design([{"name": "a", "type": "agent"}, {"name": "b", "type": "agent"}, own])
    assert wiring_source(spec).count("Define {term}.") == 1
    assert "SCRIPT = " not in wiring_source(spec, without=["SCRIPT"])


def test_the_project_holds_the_users_function_and_router(project):
    project({"steps.py": "def note(state): ...", "routes.py": "def pick(state): ..."})
    edges = [*path(START, "a"), {"from": "a", "router": "routes.py:pick", "targets": [END]}]
    bundle = bundle_of(design([{"name": "a", "type": "function", "function": "steps.py:note"}], edges))
    assert {"agent.py", "steps.py", "routes.py", "langgraph.json"} <= set(bundle.files)
    assert bundle.left_out == []
