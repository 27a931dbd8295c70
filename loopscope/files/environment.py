"""Loads `.env` files into the environment."""

import io
import os
from collections.abc import Mapping
from pathlib import Path

from dotenv import dotenv_values
from dotenv.parser import parse_stream

from loopscope.files.reading import read_file
from loopscope.records.errors import LoopscopeError

LOCAL_ENV = Path(".env")
# What was set from a file may be set again when the file changes; the shell's own variables may not.
_ours: dict[str, str] = {}


def load_env_file(path: Path) -> list[str]:
    """A missing file is no error: .env is seldom committed, and the shell may have the keys. Gives notes."""
    if not path.is_file():
        return []
    text = read_file(path)
    for binding in parse_stream(io.StringIO(text)):
        if binding.error or (binding.key and binding.value is None):
            blank = len(binding.original.string) - len(binding.original.string.lstrip("\r\n"))
            line = binding.original.line + binding.original.string[:blank].count("\n")
            raise LoopscopeError(f"Line {line} of {path} is not NAME=value. Correct it, or start it with #.")
    variables = dotenv_values(stream=io.StringIO(text))
    return set_variables({name: value or "" for name, value in variables.items()}, path.name)


def set_variables(variables: Mapping[str, str], source: str) -> list[str]:
    """The shell's own variables win. Gives a note if that leaves one different from the source."""
    for name, value in variables.items():
        if not name or "=" in name or "\0" in name + value:
            raise LoopscopeError(f"{name!r} cannot be set as an environment variable. Rename it.")
        if not os.environ.get(name) or os.environ[name] == _ours.get(name):
            try:
                os.environ[name] = _ours[name] = value
            except UnicodeEncodeError as error:
                raise LoopscopeError(
                    f"The variable {name} has a character that this locale ({error.encoding}) cannot hold. "
                    "Remove it, or start Loopscope with PYTHONUTF8=1."
                ) from None
    kept = ", ".join(name for name, value in variables.items() if value and os.environ[name] != value)
    note = f"Your shell's {kept} is used, and not the value in {source}, which a LangGraph server would use."
    return [f"{note} Unset it and start Loopscope again to use that."] if kept else []
