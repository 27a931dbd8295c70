"""Calls a function once a module has been imported, without importing it.

Every Python process under `loopscope exec` runs this file as it starts, so it imports nothing but `sys`.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def after_import(name: str, then: "Callable[[Any], None]") -> None:
    """`then` is given the module: at once, if it is imported already.

    Otherwise it waits until no module of the same package is half imported, so that it may import any.
    """
    if name in sys.modules:
        then(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Finder(name, then))


class _Finder:
    """It stays on the list once it is done, since another thread may be going through that."""

    def __init__(self, name: str, then: "Callable[[Any], None]") -> None:
        self._name = name
        self._package: str | None = name.partition(".")[0]  # None once it is done
        self._then = then
        self._unfinished: list[object] = []

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name.partition(".")[0] != self._package:
            return None
        later = [one for one in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(one, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec and hasattr(spec.loader, "exec_module"):
            loader: Any = _Loader(spec.loader, self._execute)
            spec.loader = loader
        return spec

    def _execute(self, loader: "Any", module: "Any") -> None:
        self._unfinished.append(module)
        try:
            loader.exec_module(module)
        finally:
            self._unfinished.remove(module)
        if self._package and not self._unfinished and self._name in sys.modules:
            self._package = None
            self._then(sys.modules[self._name])


class _Loader:
    def __init__(self, loader: "Any", execute: "Callable[[Any, Any], None]") -> None:
        self._loader = loader
        self._execute = execute

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._execute(self._loader, module)


# A warning that a module gives on import names the line that imports it. To find that, Python passes over the
# frames whose file has "importlib" and "_bootstrap" in its name, and it is to pass over ours too.
for _function in (_Finder._execute, _Loader.exec_module):
    _function.__code__ = _function.__code__.replace(co_filename="<Loopscope's hook in importlib._bootstrap>")
