"""A run's config and context as they are stored: without keys and live objects."""

from collections.abc import Mapping
from typing import Any

from loopscope.values.exact import NotData, Writer
from loopscope.values.redaction import is_secret, remember_keys


class _Secret(NotData):
    """Data, but not to be stored."""


class SettingsWriter(Writer):
    """Leaves out each named entry that holds what may not or cannot be stored, and lists it."""

    def __init__(self) -> None:
        self.live: list[str] = []
        self.secret: list[str] = []

    def write(self, value: Any, depth: int = 0) -> Any:
        self._check("", value)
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


def remember_keys_in(config: Any, context: Any) -> None:
    """Hide the keys among a run's settings from now on, wherever they are quoted."""
    for part in (config.get("configurable"), config.get("metadata"), context):
        SettingsWriter().write({"": part})
