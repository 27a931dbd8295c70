"""Which interpreter runs a graph, and what it can see of Loopscope's."""

import json
import subprocess
import sys

import pytest
from support.running import cli, counter_source
from support.runtimes import venv_of

from loopscope import LoopscopeError, LoopSpec
from loopscope.drivers.interpreters import choose, own_interpreter


@pytest.fixture(autouse=True)
def no_active_environment(monkeypatch):
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)


def venv(folder, langgraph=None):
    """A real venv, in which only the record of an installed LangGraph is made up."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    if langgraph:
        record = next(folder.glob("lib/*/site-packages")) / f"langgraph-{langgraph}.dist-info"
        record.mkdir()
        (record / "METADATA").write_text(f"Name: langgraph\nVersion: {langgraph}\n")
    return str(folder / "bin" / "python")


def test_the_order_is_the_flag_the_projects_venv_the_active_one_and_our_own(tmp_path, monkeypatch):
    def chosen(named=None):
        return choose(named, [tmp_path]).interpreter.path

    assert chosen() == own_interpreter().path
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "active"))
    for name in ("active", "venv", ".venv"):
        assert venv(tmp_path / name, "1.2.0") == chosen()
    assert chosen(str(tmp_path / "venv")) == chosen(str(tmp_path / "venv/bin/python")) != chosen()


def test_a_venv_without_langgraph_or_without_its_python_is_skipped_and_named(project):
    folder = project({})
    venv(folder / ".venv")
    (folder / "venv/bin").mkdir(parents=True)
    (folder / "venv/bin/python").symlink_to(folder / "removed")
    choice = choose(None, [folder])
    assert choice.interpreter == own_interpreter()
    assert choice.notes[0] == ".venv/bin/python is not used, because it has no LangGraph."
    assert choice.notes[1].startswith("venv/bin/python cannot be run")


def test_a_venv_is_looked_for_up_to_the_projects_root_and_no_further(tmp_path):
    inner = tmp_path / "repo" / "services" / "agent"
    inner.mkdir(parents=True)
    venv(tmp_path / ".venv", "1.2.0")
    (tmp_path / "repo" / ".git").mkdir()
    assert choose(None, [inner]).interpreter == own_interpreter()
    assert venv(tmp_path / "repo" / ".venv", "1.2.0") == choose(None, [inner]).interpreter.path


def test_an_older_langgraph_is_refused_by_its_version_and_a_newer_one_gets_a_note(tmp_path):
    venv(tmp_path / "old" / ".venv", "1.0.9")
    venv(tmp_path / "new" / ".venv", "1.10.0a1")
    with pytest.raises(LoopscopeError, match=r"has LangGraph 1\.0\.9, and Loopscope needs 1\.0\.10"):
        choose(None, [tmp_path / "old"])
    assert "LangGraph 1.10.0a1 is newer" in choose(None, [tmp_path / "new"]).notes[0]


@pytest.mark.parametrize(
    ("python", "cause"),
    [
        ("nowhere", "is no program"),
        (".", "holds no bin/python"),
        ("false", "does not answer as a Python"),
        ("bare", "has no LangGraph"),
    ],
)
def test_a_wrong_flag_is_refused_before_anything_runs(project, python, cause):
    venv(project({"agent.py": counter_source()}) / "bare")
    result = cli("run", "agent.py:graph", "--input", '{"n": 1}', "--python", python)
    assert (result.status, cause in result.err) == (2, True)


LOOKS_AROUND = """
    import importlib.metadata, importlib.util, sys
    from langgraph.func import entrypoint

    @entrypoint()
    def graph(names):
        found = [name for name in names if name in sys.modules or importlib.util.find_spec(name)]
        return ["%d.%d" % sys.version_info[:2], importlib.metadata.version("langgraph"), *found]
"""


@pytest.mark.slow
def test_a_graph_runs_on_the_projects_langgraph_and_sees_none_of_our_packages(project):
    (project({"agent.py": LOOKS_AROUND}) / ".venv").symlink_to(venv_of("oldest"))
    ours = json.dumps(
        ["streamlit", "simpleeval", "dotenv", "langchain", "app", "components", "worker", "boot"]
    )
    result = cli("run", "agent.py:graph", "--input", ours, "--json")
    assert json.loads(result.out.splitlines()[-1])["values"] == ["3.10", "1.0.10rc1"]
    assert cli("export", "agent.py:graph", "-o", "g.mmd", "--python", venv_of("newest")).status == 0


TOOL = """
    import sys
    def multiply(a: int, b: int) -> str:
        "Multiply."
        return "%d.%d" % sys.version_info[:2]
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("engine", "python"), [("explicit", "3.10"), ("prebuilt", "3.10"), ("create_agent", None)]
)
def test_a_design_runs_the_projects_files_in_its_venv_if_that_has_what_it_needs(project, engine, python):
    design = {
        "engine": engine,
        "scenario": "one_call",
        "tools": ["mine.py:multiply"],
        "state_keys": [{"name": "k"}],
    }
    (project({"mine.py": TOOL, "design.json": json.dumps(design)}) / ".venv").symlink_to(venv_of("oldest"))
    result = cli("run", "design.json", "--json")
    messages = json.loads(result.out.splitlines()[-1])["values"]["messages"]
    assert messages[2]["content"] == (python or "{}.{}".format(*sys.version_info))
    assert ("is not used, because it has no langchain" in result.err) == (python is None)


@pytest.mark.slow
def test_the_files_that_a_design_names_do_not_choose_its_interpreter(project, loader):
    (project({"theirs/mine.py": TOOL}) / "theirs/.venv").symlink_to(venv_of("oldest"))
    target = loader.design(LoopSpec(tools=["theirs/mine.py:multiply"]))
    assert target.graph.driver.interpreter == own_interpreter()
