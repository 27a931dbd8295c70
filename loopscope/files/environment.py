"""Reads `.env` files, for a worker's environment or for this process's own."""

import io
import os
from collections.abc import Mapping
from pathlib import Path

from dotenv import dotenv_values
from dotenv.parser import parse_stream

from loopscope.files.reader import read_file
from loopscope.model.errors import LoopscopeError

LOCAL_ENV = Path(".env")

# What was set from a file may be set again when the file changes; the shell's own variables may not.
_ours: dict[str, str] = {}


def read_env_file(path: Path) -> dict[str, str]:
    """A missing file is no error: .env is seldom committed, and the shell may have the keys."""
    if not path.is_file():
        return {}
    text = read_file(path)
    for binding in parse_stream(io.StringIO(text)):
        if binding.error or (binding.key and binding.value is None):
            blank = len(binding.original.string) - len(binding.original.string.lstrip("\r\n"))
            line = binding.original.line + binding.original.string[:blank].count("\n")
            raise LoopscopeError(f"Line {line} of {path} is not NAME=value. Correct it, or start it with #.")
    return {name: value or "" for name, value in dotenv_values(stream=io.StringIO(text)).items()}


def environment_with(variables: Mapping[str, str], shell: Mapping[str, str]) -> dict[str, str]:
    """The shell's environment, with these variables where it has no value of its own."""
    for name, value in variables.items():
        if not name or "=" in name or "\0" in name + value:
            raise LoopscopeError(f"{name!r} cannot be set as an environment variable. Rename it.")
        try:
            os.fsencode(name + value)
        except UnicodeEncodeError as error:
            raise LoopscopeError(
                f"The variable {name} has a character that this locale ({error.encoding}) cannot hold. "
                "Remove it, or start Loopscope with PYTHONUTF8=1."
            ) from None
    shell = {name: value for name, value in shell.items() if value != _ours.get(name)}
    return {**shell, **{name: value for name, value in variables.items() if not shell.get(name)}}


def shell_notes(variables: Mapping[str, str], source: str, shell: Mapping[str, str]) -> list[str]:
    """A note, if the shell's own value of a variable is used in place of the source's."""
    used = environment_with(variables, shell)
    kept = ", ".join(name for name, value in variables.items() if value and used[name] != value)
    note = f"Your shell's {kept} is used, and not the value in {source}, which a LangGraph server would use."
    return [f"{note} Unset it and start Loopscope again to use that."] if kept else []


def set_variables(variables: Mapping[str, str]) -> None:
    """In this process, for a graph that is loaded into it."""
    used = environment_with(variables, os.environ)
    for name in variables:
        if os.environ.get(name) != used[name]:
            os.environ[name] = _ours[name] = used[name]
