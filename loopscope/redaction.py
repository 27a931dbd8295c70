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
_URL_PASSWORD = re.compile(r"(://[^\s/:@\"]*:)[^\s\"]*@")
_PASSWORD_OPTION = re.compile(r"([?&]password=)[^&\s\"]*")
# Hiding shorter values would garble ordinary words and numbers.
_SHORTEST_SECRET = 8


def is_secret_name(name: object) -> bool:
    return bool(_SECRET_NAME.search(str(name).replace("-", "_")))


def hide_keys(text: str) -> str:
    """Hide the value of every environment variable that is named like a key."""
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST_SECRET and (is_secret_name(name) or name.upper().endswith("_KEY")):
            text = text.replace(value, HIDDEN)
    return text


def redact(text: str) -> str:
    """Hide keys, and passwords in URLs."""
    text = _URL_PASSWORD.sub(rf"\1{HIDDEN}@", hide_keys(text))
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
