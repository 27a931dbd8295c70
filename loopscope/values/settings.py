"""A run's config and context as they are stored: without keys and live objects."""

from collections import ChainMap, UserDict
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from loopscope.values.exact import NotData, Writer
from loopscope.values.secret_settings import is_secret, remember_keys

# The parts of a config that are data, and so can be typed in and stored.
CONFIG_KEYS = {
    "configurable": dict,
    "recursion_limit": int,
    "max_concurrency": int,
    "tags": list,
    "metadata": dict,
    "run_name": str,
}


class _Secret(NotData):
    """Data, but not to be stored."""


class SettingsWriter(Writer):
    """Leaves out each named entry that holds what may not or cannot be stored, and lists it."""

    def __init__(self) -> None:
        self.live: list[str] = []
        self.secret: list[str] = []

    def write(self, value: Any, depth: int = 0) -> Any:
        self._check("", value)
        if isinstance(value, Mapping) and not isinstance(
            value, dict | UserDict | ChainMap | MappingProxyType
        ):
            raise NotData  # such as a web request, with its cookies
        return super().write(value, depth)

    def entries(self, mapping: Mapping[Any, Any], depth: int) -> dict[Any, Any]:
        kept = {}
        for name, value in mapping.items():
            try:
                self._check(name, value)
                self._check("", name)
                kept[name] = self.write(value, depth)
            except _Secret:
                self.secret.append("an entry" if is_secret("", name) else str(name))
            except NotData:
                self.live.append(str(name))
        return kept

    def not_data(self, value: Any) -> Any:
        raise NotData  # a reopened run would be handed its description in its place

    def _check(self, name: object, value: Any) -> None:
        if is_secret(name, value):
            remember_keys(value)
            raise _Secret


def stored_settings(config: Mapping[str, Any], context: Any) -> tuple[dict[str, Any], list[str]]:
    """The two as JSON data, and the names of what was left out."""
    writer = SettingsWriter()
    kept = writer.write({"config": {k: v for k, v in config.items() if k in CONFIG_KEYS}, "context": context})
    return {"context": None, **kept}, [*writer.live, *writer.secret]


def remember_keys_in(config: Any, context: Any) -> None:
    """Hide the keys among a run's settings from now on, wherever they are quoted."""
    for part in (config.get("configurable"), config.get("metadata"), context):
        SettingsWriter().write({"": part})
