"""Learns the keys that a model was given in code. A provider's error may quote the one that it refused."""

from typing import Any

from loopscope.privacy.names import is_secret_name
from loopscope.values.secret_settings import remember_keys


def remember_keys_of(model: Any, options: dict[str, Any]) -> None:
    for name, value in (*vars(model).items(), *options.items()):
        entries = value.items() if isinstance(value, dict) and "header" in name else [(name, value)]
        for label, one in entries:
            if hasattr(type(one), "get_secret_value") or (isinstance(one, str) and is_secret_name(label)):
                remember_keys(one)
