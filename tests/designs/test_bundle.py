"""The project zip holds what its design needs, and nothing else."""

import io
import json
import subprocess
import sys
import zipfile

import pytest
from support.provider_server import ProviderServer
from support.running import cli, write_files

import loopscope
from loopscope.designs.bundle import bundle_of
from loopscope.designs.designs import to_design

OURS = {"agent.py", "langgraph.json", "requirements.txt"}
SHOUT = """
def shout(text: str) -> str:
    "Shout."
    return text + LOUD
"""
CALLS_SHOUT = [
    {"when": "go", "replies": [{"calls": [{"name": "shout", "args": {"text": "hi"}}]}, {"text": "{last}"}]}
]
SHOP = {
    "shop/__init__.py": "from shop.settings import NAME",
    "shop/settings.py": "NAME = 'shop'",
    "shop/tools/__init__.py": "",
    "shop/tools/loud.py": f"""
from typing import TYPE_CHECKING
import dotenv
from langchain.tools import tool
from common import BANG
from . import marks
if TYPE_CHECKING:
    import private_types
LOUD = BANG + marks.MARK
{SHOUT}
def later():
    from ..lazy import value
""",
    "shop/tools/marks.py": "MARK = '?'",
    "shop/lazy.py": "value = 1",
    "shop/unused.py": "",
    "common.py": "BANG = '!'",
    "private_types.py": "",
    "private_notes.py": "def hook(state): pass",
}


def shouting(reference, **options):
    return to_design({"tools": [reference], "script": CALLS_SHOUT, "question": "go", **options})


def unpacked(bundle, folder):
    zipfile.ZipFile(io.BytesIO(bundle.zipped())).extractall(folder)
    return folder


@pytest.mark.slow
def test_a_zip_runs_in_a_new_environment_with_only_its_own_requirements(project, tmp_path_factory):
    project(SHOP)
    loopscope.build(to_design({"pre_model_hook": "private_notes.py:hook"}))  # another design, used before
    bundle = bundle_of(shouting("shop/tools/loud.py:shout", engine="explicit", post_model_hook="approval"))
    assert set(bundle.files) == {*OURS, *SHOP} - {"shop/unused.py", "private_types.py", "private_notes.py"}
    assert bundle.left_out == []

    elsewhere = tmp_path_factory.mktemp("elsewhere")
    there, python = unpacked(bundle, elsewhere / "project"), elsewhere / "env/bin/python"
    subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", elsewhere / "env"])
    install = ["install", "--quiet", "--no-compile", "-r", there / "requirements.txt"]
    subprocess.check_call([sys.executable, "-m", "pip", "--python", python, *install])
    said = subprocess.check_output(
        [python, "-E", there / "agent.py"], cwd=elsewhere, input="approve\n", text=True
    )
    assert said.split()[-1] == "hi!?"


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("files", "reference"),
    [
        ({"lib/agent.py": f"from volume import LOUD{SHOUT}", "lib/volume.py": "LOUD = '!'"}, "lib/agent.py"),
        (
            {"agent/tools.py": f"from .volume import LOUD{SHOUT}", "agent/volume.py": "LOUD = '!'"},
            "agent/tools.py",
        ),
        ({"src/a/t.py": f"from .b.c import LOUD{SHOUT}", "src/a/b/c.py": "LOUD = '!'"}, "src/a/t.py"),
        (
            {
                "t.py": f"import importlib\nLOUD = importlib.import_module('v').LOUD{SHOUT}",
                "v.py": "LOUD = '!'",
            },
            "t.py",
        ),
        ({"lib/json.py": f"LOUD = '!'{SHOUT}"}, "lib/json.py"),
    ],
    ids=["sibling", "no __init__", "src", "by name", "a library's name"],
)
def test_a_zip_opens_as_a_project_however_the_files_are_laid_out(project, tmp_path_factory, files, reference):
    project(files)
    bundle = bundle_of(shouting(f"{reference}:shout", store=True))
    assert set(bundle.files) == {bundle.module, "langgraph.json", "requirements.txt", *files}
    command = [sys.executable, "-m", "loopscope", "run", ".", "--input", "go", "--json"]
    output = subprocess.check_output(command, cwd=unpacked(bundle, tmp_path_factory.mktemp("there")))
    assert json.loads(output.splitlines()[-1])["values"]["messages"][-1]["content"] == "hi!"


def test_what_cannot_be_included_is_said(project, tmp_path_factory):
    outside = write_files(tmp_path_factory.mktemp("outside"), {"hook.py": "def hook(state): pass"})
    source = f"""
from pathlib import Path
import keys
LOUD = (Path(__file__).parent / "data" / "mark.txt").read_text()
def later(name):
    import not_installed_anywhere
    __import__(name)
    open(".env")
{SHOUT}"""
    project(
        {"t.py": source, "data/mark.txt": "!", ".env": "A=1", "keys.py": "KEY = 'sk-0123456789abcdefghij'"}
    )
    spec = shouting("t.py:shout", pre_model_hook=f"{outside}/hook.py:hook")
    bundle = bundle_of(spec)
    assert (set(bundle.files), bundle.data) == ({*OURS, "t.py"}, ["data/mark.txt"])
    said = "\n".join(bundle.left_out)
    for part in (
        "hook.py: it is outside",
        "data/mark.txt: your code names it",
        ".env: it holds a key",
        "keys.py: it holds a key",
        "not_installed_anywhere, which t.py, line 5 imports",
        "t.py, line 6 imports: its name is worked out",
    ):
        assert part in said
    assert set(bundle_of(spec, ["data/mark.txt", ".env"]).files) == {*OURS, "t.py", "data/mark.txt"}


@pytest.mark.parametrize(
    ("line", "included"),
    [
        ('DSN = "postgresql://admin:Tr0ub4dor@db/shop"', False),
        ('client = dict(api_key="9f8e7d6c5b4a3928")', False),
        ('DSN = "postgresql://{user}:{password2}@db/shop"', True),
        ('TOKEN = "S3_TOKEN_NAME"; api_key = "your-key-here"', True),
        (f'ABOUT = "{"ы" * 150}"', True),
    ],
)
def test_a_file_is_left_out_for_a_key_and_not_for_a_placeholder(project, line, included):
    project({"t.py": f"{line}{SHOUT}"})
    assert ("t.py" in bundle_of(shouting("t.py:shout")).files) == included


def test_an_exported_module_runs_an_async_tool(project):
    folder = project({"t.py": "LOUD = '!'" + SHOUT.replace("def", "async def")})
    unpacked(bundle_of(shouting("t.py:shout")), folder)
    assert subprocess.check_output([sys.executable, "agent.py"], text=True).split()[-1] == "hi!"


def test_the_requirements_name_the_providers_own_package():
    bundle = bundle_of(to_design({"model": "bedrock:m", "context_models": {"a": "gpt-5"}}))
    names = {line.split(">=")[0] for line in bundle.files["requirements.txt"].decode().split()}
    assert {"langchain", "langgraph", "langchain-aws", "langchain-openai"} <= names
    assert bundle.files[".env.example"] == b"OPENAI_API_KEY=\n"


def test_export_does_not_overwrite_a_file_that_the_design_imports(project):
    project(
        {"t.py": f"from v import LOUD{SHOUT}", "v.py": "LOUD = '!'", "d.json": '{"tools": ["t.py:shout"]}'}
    )
    assert "would overwrite" in cli("export", "d.json", "-o", "v.py").err


def test_the_project_reads_the_env_file_that_it_asks_for_and_prints_a_structured_answer(tmp_path):
    provider = ProviderServer()
    options = {"model": "openai:m", "base_url": provider.url("openai"), "structured_output": True}
    bundle = bundle_of(to_design({**options, "pre_model_hook": "trim", "engine": "explicit"}))
    assert (bundle.files[".env.example"], b"python-dotenv" in bundle.files["requirements.txt"]) == (
        b"OPENAI_API_KEY=\n",
        True,
    )
    folder = write_files(
        unpacked(bundle, tmp_path / "project"),
        {".env": "OPENAI_API_KEY=only-in-the-file\nNO_PROXY=127.0.0.1"},
    )
    printed = subprocess.run(
        [sys.executable, folder / "agent.py"], capture_output=True, text=True, check=True
    ).stdout
    provider.close()
    assert printed.splitlines()[-2:] == ["", "structured_response = {}"]  # as this server fills it in
