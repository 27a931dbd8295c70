import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest
from support.running import counter_source, write_files
from support.runtimes import venv_of
from support.server import ROOT

SHIPPED = [
    "loopscope",
    "components",
    "graphs",
    ".streamlit",
    "app.py",
    "pyproject.toml",
    "README.md",
    "LICENSE",
    ".gitignore",
]


def call(*words, **options):
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def shipped(folder):
    source = folder / "source"
    source.mkdir()
    for name in SHIPPED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    return source


def installed(folder):
    """A new environment with Loopscope in it, from a git URL. Its dependencies are borrowed from this one."""
    source = shipped(folder)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["add", "."], [*author, "commit", "-m", "all"]):
        call("git", *words, cwd=source)
    call(sys.executable, "-m", "venv", "--without-pip", folder / "env")
    packages = next((folder / "env").glob("lib/*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python = folder / "env/bin/python"
    call(
        python,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--ignore-installed",
        f"git+{source.as_uri()}",
    )
    shutil.rmtree(source)
    assert call(python, "-c", "import loopscope; print(loopscope.__file__)", cwd=folder).startswith(
        str(packages)
    )
    return folder / "env/bin/loopscope"


@pytest.mark.slow
def test_a_wheel_holds_one_package(tmp_path):
    call(sys.executable, "-m", "hatchling", "build", "-t", "wheel", cwd=shipped(tmp_path))
    tops = {name.split("/")[0] for name in zipfile.ZipFile(next(tmp_path.glob("*/dist/*.whl"))).namelist()}
    assert {name for name in tops if not name.endswith(".dist-info")} == {"loopscope"}


@pytest.mark.slow
def test_an_installed_copy_serves_runs_and_exports_a_project_through_its_own_venv(tmp_path, start, visit):
    program = installed(tmp_path)
    files = {  # with the names of our own folders
        "app.py": "from graphs.mine import graph",
        "graphs/mine.py": "from components.sizes import STEP\n" + counter_source("STEP"),
        "components/sizes.py": "STEP = 41",
    }
    folder = write_files(tmp_path / "theirs", files)
    (folder / ".venv").symlink_to(venv_of("oldest"))
    assert "n = 42" in call(program, "run", "app.py:graph", "--input", '{"n": 1}', cwd=folder)
    call(program, "export", "app:graph", "-o", "graph.svg", cwd=folder)
    assert ">add<" in (folder / "graph.svg").read_text()
    server = start("app.py:graph", "--input", '{"n": 1}', cwd=folder, program=[program])
    screen = visit(server)
    screen.at(0, "before first")
    screen.shows("LangGraph 1.0.10rc1 on Python 3.10")
    screen.shows("in .venv/bin/python")
    screen.click("Step")
    screen.at(1, "before add")
    screen.click("Continue")
    screen.shows("+ 42")
    example = visit(server, graph="Example: refund")
    example.at(0, "before assess")
    example.shows("in Loopscope's own environment")
