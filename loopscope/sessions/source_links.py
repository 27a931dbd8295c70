"""The address that opens a place in a source file in the user's editor. The browser hands it over."""

import os
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

from loopscope.files.paths import PACKAGE
from loopscope.model.errors import LoopscopeError

_SETTING = "LOOPSCOPE_EDITOR"
_ADDRESSES = {
    **{
        name: f"{name}://file{{path}}:{{line}}"
        for name in ("vscode", "vscode-insiders", "vscodium", "cursor", "windsurf", "zed")
    },
    **{name: f"{name}://open?file={{path}}&line={{line}}" for name in ("pycharm", "idea")},
}
_COMMANDS = {"code": "vscode", "code-insiders": "vscode-insiders", "codium": "vscodium", "charm": "pycharm"}


def editor_address(file: str, line: int, folders: Iterable[str]) -> str:
    """`file` is as the page shows it, which may be relative to one of the folders."""
    places = (Path(folder, file) for folder in [*folders, ".", str(PACKAGE.parent)])
    found = next(filter(os.path.isfile, places), None)
    if found is None:
        raise LoopscopeError(f"{file} is not a file on this machine, so it cannot be opened.")
    path = quote(f"/{found.absolute().as_posix().lstrip('/')}", safe="/:")
    return _template().replace("{line}", str(line)).replace("{path}", path)


def _template() -> str:
    if chosen := os.environ.get(_SETTING, "").strip():
        if "{path}" in chosen:
            return chosen
        if address := _address_of(chosen):
            return address
        raise LoopscopeError(
            f"{_SETTING} names no known editor. Set it to one of {', '.join(_ADDRESSES)}, or to an address "
            "with {path} and {line} in it, and start Loopscope again."
        )
    usual = (_address_of(os.environ.get(name, "")) for name in ("VISUAL", "EDITOR"))
    return next(filter(None, usual), _ADDRESSES["vscode"])


def _address_of(command: str) -> str | None:
    name = Path(command.partition(" -")[0].strip("\"' ")).stem.lower()
    return _ADDRESSES.get(_COMMANDS.get(name, name))
