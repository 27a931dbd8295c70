"""A server's address, and the variables whose values are sent to it. It imports no HTTP client."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

from loopscope.model.errors import LoopscopeError
from loopscope.privacy.keys import KEYS

_KEY_HEADER = "x-api-key"
_VARIABLE = re.compile("[A-Za-z_][A-Za-z0-9_]*")
_HEADER = re.compile("[A-Za-z0-9][A-Za-z0-9_.-]*")
# Whatever is typed in place of a variable's name may be the key itself, so no error repeats it.
_BY_NAME = "Give the name of an environment variable that holds it, such as LANGSMITH_API_KEY, with no $."


def is_server_url(location: str | None) -> bool:
    return (location or "").strip().lower().startswith(("http://", "https://"))


def checked_url(typed: str) -> str:
    """It is shown and kept as it is, so it may hold nothing that could be a secret."""
    url = typed.strip().rstrip("/")
    try:
        parts = urlsplit(url)
        is_valid = is_server_url(url) and bool(parts.hostname) and parts.port != 0 and url.isprintable()
    except ValueError:
        is_valid = False
    if not is_valid:
        raise LoopscopeError("That is not a server's URL. Give one such as http://127.0.0.1:2024.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise LoopscopeError(
            "A server's URL may have no user, password, ? or #. Give the API's own URL, such as "
            "http://127.0.0.1:2024, and name the variable that holds its key."
        )
    return url


@dataclass(frozen=True)
class Access:
    """The headers that the user has chosen for one server, each with the name of its variable."""

    variables: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, key_variable: str | None, headers: Iterable[str]) -> "Access":
        """Each of `headers` is HEADER=VARIABLE."""
        pairs = [] if key_variable is None else [(_KEY_HEADER, key_variable.strip())]
        for typed in headers:
            header, equals, variable = map(str.strip, typed.partition("="))
            if not (equals and _HEADER.fullmatch(header)):
                raise LoopscopeError("Write a header as HEADER=VARIABLE, such as Authorization=MY_TOKEN.")
            pairs.append((header.lower(), variable))
        if len(dict(pairs)) < len(pairs):
            raise LoopscopeError(f"A header is given twice. Give each once: the key's is {_KEY_HEADER}.")
        return cls(tuple(pairs))

    def headers(self) -> dict[str, str]:
        found = {header: _value_of(header, variable) for header, variable in self.variables}
        KEYS.add_given(found.values())  # the server may quote one, or keep it in a thread
        return found


NO_ACCESS = Access()


def _value_of(header: str, variable: str) -> str:
    what = "the key" if header == _KEY_HEADER else f"the header {header}"
    if not _VARIABLE.fullmatch(variable):
        raise LoopscopeError(f"What you gave for {what} is not a variable's name. {_BY_NAME}")
    if not (value := os.environ.get(variable, "").strip()):
        raise LoopscopeError(
            f"The variable that you named for {what} is empty or not set where Loopscope was started. "
            f"{_BY_NAME}"
        )
    if not (value.isascii() and value.isprintable()):
        raise LoopscopeError(
            f"{variable} has a line break or a character outside ASCII, which no header can have. "
            "Set it again."
        )
    return value
