"""Real venvs without Loopscope, one for each supported release of LangGraph. Run this file to build some."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2] / ".stacks"


@dataclass(frozen=True)
class Stack:
    python: str
    langgraph: str
    pins: tuple[str, ...] = ()

    @property
    def folder(self):
        return FOLDER / f"langgraph-{self.langgraph}-python-{self.python}"

    @property
    def is_built(self):
        done = self.folder / "built"
        return done.is_file() and done.read_text() == repr(self)

    def build(self):
        subprocess.run([_python(self.python), "-m", "venv", "--clear", self.folder], check=True)
        wanted = [f"langgraph=={self.langgraph}", *self.pins]
        subprocess.run(
            [self.folder / "bin" / "python", "-m", "pip", "install", "--quiet", *wanted], check=True
        )
        (self.folder / "built").write_text(repr(self))


# LangGraph 1.0.10 does not import beside the newest langgraph-prebuilt that it admits.
_OF_1_0 = ("langgraph-prebuilt==1.0.8", "langchain-core==1.3.3")
STACKS = {
    "oldest": Stack("3.10", "1.0.10rc1", (*_OF_1_0, "langgraph-checkpoint==4.0.0")),
    "1.0": Stack("3.11", "1.0.10", (*_OF_1_0, "langgraph-checkpoint==4.1.*")),
    "1.1": Stack("3.12", "1.1.10"),
    "1.2": Stack("3.13", "1.2.9"),
    "newest": Stack("3.14", "1.3.6", ("fastapi", "uvicorn")),
    "server": Stack("3.11", "1.3.6", ("langgraph-cli[inmem]", "langgraph-api==0.16.7")),  # `langgraph dev`
}


def _python(version):
    """One on the PATH that works (pyenv has shims that do not), or else conda-forge's build."""
    found = shutil.which(f"python{version}")
    if found and subprocess.run([found, "-c", "import ensurepip"], capture_output=True).returncode == 0:
        return found
    prefix = FOLDER / f"python-{version}"
    if not (prefix / "bin" / "python").exists():
        if not shutil.which("micromamba"):
            sys.exit(
                f"The tests need Python {version}. Put python{version} on the PATH, or install micromamba."
            )
        options = ["--quiet", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix", prefix]
        subprocess.run(["micromamba", "create", *options, f"python={version}"], check=True)
    return prefix / "bin" / "python"


if __name__ == "__main__":
    for name in sys.argv[1:]:
        if not STACKS[name].is_built:
            STACKS[name].build()
