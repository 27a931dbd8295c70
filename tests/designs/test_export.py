import runpy
import subprocess
import sys

import pytest
from support.running import cli, edges_of, outcome, write_files

import loopscope
from loopscope.designs.code import module_source
from loopscope.designs.designs import default_input, to_design
from loopscope.designs.scenarios import SCENARIOS
from loopscope.designs.support import supported

AWKWARD = 'He said "hi" {x} {{y}} \'\'\' """ \\n\n\r\\"); import os  # \u2028 é 日本'
EVERYTHING = {
    "pre_model_hook": "summarize",
    "post_model_hook": "policy",
    "structured_output": True,
    "state_type": "pydantic",
    "state_keys": [{"name": "tags", "type": "list", "default": ["a"]}, {"name": "extra", "type": "dict"}],
    "context_keys": [{"name": "who", "default": AWKWARD}, {"name": "ids", "type": "list"}],
    "context_models": {AWKWARD: "scripted:other"},
    "own_nodes": ["weather"],
    "max_tool_rounds": 3,
    "store": True,
    "name": AWKWARD,
    "prompt": AWKWARD,
    "prompt_kind": "template",
    "builtin_tools": [{"type": "web_search"}],
    "tool_errors": "message",
    "version": "v1",
}
CASES = {
    **{name: {"scenario": name, **one.options} for name, one in SCENARIOS.items() if name != "slow"},
    "everything": EVERYTHING,
    "no_tools": {"tools": []},
    "human": {"model": "human"},
}
DESIGNS = {
    f"{name}_{engine}": supported(to_design({**options, "engine": engine}))
    for name, options in CASES.items()
    for engine in ("prebuilt", "explicit", "create_agent")
}


def exported(spec, folder):
    (folder / "agent.py").write_text(module_source(spec), encoding="utf-8")
    return runpy.run_path(str(folder / "agent.py"))


@pytest.mark.parametrize("name", DESIGNS)
def test_the_exported_graph_and_run_equal_the_apps(name, tmp_path):
    spec = DESIGNS[name]
    ours, theirs = loopscope.build(spec), exported(spec, tmp_path)["graph"]
    assert edges_of(theirs) == edges_of(ours)
    assert outcome(theirs, default_input(spec)) == outcome(ours, default_input(spec))


def test_exported_modules_are_ruff_clean_and_import_nothing_of_ours(tmp_path):
    real = [
        to_design({"model": f"{name}:m", "base_url": "http://localhost:1"})
        for name in ("openai", "anthropic")
    ]
    own = to_design(
        {"engine": "explicit", "tools": ["mine.py:tool"], "prompt": "mine.py:p", "prompt_kind": "function"}
    )
    for number, spec in enumerate([*DESIGNS.values(), *real, own]):
        assert "loopscope" not in module_source(spec).lower()
        (tmp_path / f"design_{number}.py").write_text(module_source(spec), encoding="utf-8")
    command = [
        sys.executable,
        "-m",
        "ruff",
        "check",
        "--isolated",
        "--no-cache",
        "--target-version=py310",
        "--extend-select",
        "I,B,UP",
        ".",
    ]
    checked = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout


def test_a_module_holds_only_what_its_design_uses():
    source = module_source(to_design({"model": "openai:m", "tools": ["multiply"]}))
    assert "def multiply" in source
    assert not any(word in source for word in ("Scripted", "def weather", "trim", "approval", "Middleware"))


@pytest.mark.parametrize("engine", ["prebuilt", "explicit", "create_agent"])
def test_quotes_braces_and_newlines_stay_data(engine, tmp_path):
    script = [{"when": "go", "replies": [{"text": "{system}"}]}]
    graph = exported(
        to_design({"engine": engine, "prompt": AWKWARD, "name": AWKWARD, "script": script}), tmp_path
    )["graph"]
    reply = graph.invoke({"messages": ["go"]})["messages"][-1]
    assert (reply.text, reply.name) == (AWKWARD, AWKWARD)


@pytest.mark.matrix
@pytest.mark.parametrize("engine", ["prebuilt", "explicit", "create_agent"])
@pytest.mark.parametrize(("typed", "result"), [("approve", "Drafted an email"), ("what?\nReject", "ejected")])
def test_an_exported_approval_is_answered_in_plain_python(engine, typed, result, tmp_path):
    spec = to_design({"engine": engine, "scenario": "approval", **SCENARIOS["approval"].options})
    (tmp_path / "agent.py").write_text(module_source(spec), encoding="utf-8")
    said = subprocess.check_output([sys.executable, "agent.py"], cwd=tmp_path, input=f"{typed}\n", text=True)
    assert "send_email {'to': 'ops@example.com'" in said
    assert result in said


def test_export_does_not_overwrite_a_file_that_the_design_uses(tmp_path, monkeypatch):
    files = {"agent.py": "def hook(state): pass", "design.json": '{"pre_model_hook": "agent.py:hook"}'}
    monkeypatch.chdir(write_files(tmp_path, files))
    assert "would overwrite" in cli("export", "design.json", "-o", "agent.py").err
    assert (tmp_path / "agent.py").read_text() == files["agent.py"]
