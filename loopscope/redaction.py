"""Keeps keys and passwords out of what Loopscope stores, shows and exports."""

import os
import re
from collections.abc import Mapping
from typing import Any

HIDDEN = "***"
_SECRET_NAME = re.compile(
    r"(api_?key|(access|secret|private|auth)_?key|token|secret|password|passwd|authorization|credentials?)$",
    re.IGNORECASE,
)
# In a web address, what follows a slash is the path, where an @ is ordinary.
_URL_PASSWORD = re.compile(
    r"(https?://[^\s/:@\"]*:)[^\s\"/?]*@|(?<!http)(?<!https)(://[^\s/:@\"]*:)[^\s\"]*@"
)
_PASSWORD_OPTION = re.compile(r"([?&]password=)[^&\s\"]*")
# Hiding these would garble ordinary text: SORT_KEY=timestamp and POSTGRES_PASSWORD=postgres are common.
_ORDINARY = re.compile(r".{0,7}|[a-z_]{1,15}")


def is_secret_name(name: object) -> bool:
    return bool(_SECRET_NAME.search(str(name).replace("-", "_")))


def _keys() -> list[str]:
    """The value of every environment variable that is named like a key."""
    named = (
        value for name, value in os.environ.items() if is_secret_name(name) or name.upper().endswith("_KEY")
    )
    return [value for value in named if not _ORDINARY.fullmatch(value)]


def hide_keys(data: Any) -> Any:
    """Text or JSON data, with the keys in its texts hidden. Its shape stays as it is."""
    keys = _keys()

    def hidden(item: Any) -> Any:
        if isinstance(item, dict):
            return {name: hidden(value) for name, value in item.items()}
        if isinstance(item, list | tuple):
            return [hidden(value) for value in item]
        for key in keys if isinstance(item, str) else ():
            item = item.replace(key, HIDDEN)
        return item

    return hidden(data) if keys else data


def redact(text: str) -> str:
    """Hide keys, and passwords in URLs."""
    text = _URL_PASSWORD.sub(rf"\1\2{HIDDEN}@", hide_keys(text))
    return _PASSWORD_OPTION.sub(rf"\1{HIDDEN}", text)


def without_secrets(value: Any, dropped: list[str]) -> Any:
    """Copy a config or context without its keys, and list in `dropped` what was left out."""
    if isinstance(value, list):
        return [without_secrets(item, dropped) for item in value]
    if not isinstance(value, Mapping):
        return value
    kept = {}
    for name, item in value.items():
        if isinstance(item, str) and item and (is_secret_name(name) or redact(item) != item):
            dropped.append(str(name))
        else:
            kept[name] = without_secrets(item, dropped)
    return kept
