"""Finds the secrets in a text by their form. Each search takes time in proportion to the text."""

import re
from collections.abc import Iterator

from loopscope.privacy.names import is_secret_text, secrecy_of, without_scheme

Stretch = tuple[int, int]

# These end in a letter or digit that is no part of the next word: the escapes of JSON, of a repr and of a
# URL, and a terminal's colours.
AFTER_AN_ESCAPE = (
    r"(?<=\\[abfnrtv0])|(?<=\\x[0-9a-fA-F]{2})|(?<=\\u[0-9a-fA-F]{4})|(?<=\\U[0-9a-fA-F]{8})"
    r"|(?<=%[0-9a-fA-F]{2})|(?<=\[[mK])|(?<=[\[;]\d[mK])|(?<=[\[;]\d\dm)|(?<=;\d{3}m)"
)
WORD_START = rf"(?:(?<![0-9A-Za-z_])|{AFTER_AN_ESCAPE})"  # some scripts put no space before a word

# The forms in which well-known services issue keys.
_PREFIXES = "sk- gsk_ xai- hf_ lsv2_ tvly- gho_ ghp_ ghs_ github_pat_ xoxb- xoxp- AKIA AIza".split()  # noqa: SIM905
_PREFIXES += ["sk_live_", "sk_test_", "rk_live_", "rk_test_", "glpat-"]
_ISSUED = {
    **{prefix: rf"{WORD_START}{prefix}[\w-]{{16,}}" for prefix in _PREFIXES},
    "eyJ": rf"{WORD_START}eyJ[\w-]{{8,2000}}\.[\w-]{{8,8000}}\.[\w-]{{1,2000}}",
    ":AA": r"(?<!\d)\d{8,10}:AA[\w-]{30,}",  # Telegram's, which goes into the path of a URL
    "hooks.slack.com/": r"(?<=hooks\.slack\.com/services/)T\w{8,12}/B\w{8,12}/\w{24}",
    "-----BEGIN ": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[\w+/=\s]|\\{1,8}[nr/]){64,}",
}
_ISSUED_KEYS = {start: re.compile(form, re.ASCII) for start, form in _ISSUED.items()}
# These services put no - or _ into the random part of a key. The others may put one anywhere.
_A_NAME = re.compile(r"(gsk_|xai-|hf_|lsv2_|tvly-|gh[ops]_|github_pat_)(?!.*([^\W_]{16}|-(sk-|xox|AIza)))")
_AFTER_A_SCHEME = re.compile(r"(?:Bearer|Basic) (?=[A-Za-z+/._-]{0,40}[\d=])([\w.+/=-]{16,})", re.ASCII)

# Searched for only in a word that ends at its last @, so that no attempt reads far and then fails.
_UP_TO_AN_AT = re.compile(r'(?<![^\s"])[^\s"]*@')
# In a web address, what follows a slash is the path, where an @ is ordinary.
_URL_PASSWORD = re.compile(
    r"https?://[^\s/:@\"]*:([^\s\"/?]*)@|(?<!http)(?<!https)://[^\s/:@\"]*:([^\s\"]*)@"
)
_URL_TOKEN = re.compile(r"https?://((?=[A-Za-z_-]{0,40}\d)[\w-]{20,200})@", re.ASCII)  # in place of a user
_PASSWORD_OPTION = re.compile(r"[?&]password=([^&\s\"]*)")
# In Postgres's `host=... password=...`. The commas of a call's keyword arguments keep those out.
_KEYWORD = r"\b(?:host|hostaddr|port|dbname|user|sslmode|connect_timeout|application_name) ?= ?"
_PASSWORD_VALUE = r"""('(?:[^'\\\n]|\\.){1,200}'|(?![{<$])[^\s"'\\]{1,200})"""
PLAIN_PASSWORD_KEYWORD = re.compile(
    rf"""{_KEYWORD}(?:'[^'\n]{{0,200}}'|[^\s"',]{{1,200}}) {{1,9}}password ?= ?{_PASSWORD_VALUE}"""
    rf"|\bpassword ?= ?{_PASSWORD_VALUE}(?<!,)(?= {{1,9}}{_KEYWORD})"
)
# Designs are opened with the one above, which therefore cannot be widened.
_PASSWORD_KEYWORD = re.compile(PLAIN_PASSWORD_KEYWORD.pattern.replace(r"\b", WORD_START))

# An entry of JSON, of a repr, of a query or of a .env. Without quotes, only what has a digit is taken for a
# value, since `password=password` and `token: str` are code.
_ENDINGS_OF_NAMES = "password passwd passphrase token secret key authorization cookie credentials".split()  # noqa: SIM905
_VALUE = re.compile(
    r"""(?:\\{0,7}["'])?\ ?[:=]\ ?(?:b?(?P<quote>\\{0,7}["'])(?P<quoted>(?:[^\\\n]|\\.){1,4000}?)(?P=quote)"""
    r"""|(?=[^\s"'\\&,;()\[\]{}<>]{0,40}\d)(?P<bare>[^\s"'\\&,;()\[\]{}<>]{6,4000})(?![^\s"'\\&,;)\]}>]))"""
)
_START_OF_A_NAME = re.compile(r"[\w-]{0,30}$")
_ASCII_LOWER = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz")


def secrets_in(text: str) -> list[Stretch]:
    """They may overlap."""
    return [*unnamed_secrets_in(text), *_named_in(text)]


def unnamed_secrets_in(text: str) -> list[Stretch]:
    return [*issued_keys_in(text), *passwords_in(text), *_credentials_in(text)]


def issued_keys_in(text: str) -> Iterator[Stretch]:
    for start, form in _ISSUED_KEYS.items():
        at = text.find(start)
        while at >= 0:
            found = form.match(text, at)
            if found and _is_a_key(found[0]):
                yield found.span()
            at = text.find(start, found.end() if found else at + 1)


def _is_a_key(found: str) -> bool:
    """And not a name, such as sk-learn-for-beginners or hf_dataset_v2_train_split."""
    return bool(re.search(r"\d|[A-Za-z]{30}|[A-Z]{20}", found)) and not _A_NAME.match(found)


def passwords_in(text: str, keyword: re.Pattern[str] = _PASSWORD_KEYWORD) -> Iterator[Stretch]:
    """Those of URLs and connection strings."""
    words = _UP_TO_AN_AT.finditer(text) if "://" in text and "@" in text else ()
    found = [one for word in words for one in _URL_PASSWORD.finditer(text, *word.span())]
    if "password" in text:
        found += [*keyword.finditer(text), *_PASSWORD_OPTION.finditer(text)]
    return (one.span(one.lastindex or 0) for one in found)


def _credentials_in(text: str) -> Iterator[Stretch]:
    may_have_one = "Bearer " in text or "Basic " in text
    found = [*(_AFTER_A_SCHEME.finditer(text) if may_have_one else ())]
    return (one.span(1) for one in (*found, *(_URL_TOKEN.finditer(text) if "@" in text else ())))


def _named_in(text: str) -> Iterator[Stretch]:
    if ":" not in text and "=" not in text:
        return
    lower = text.lower()
    lower = lower if len(lower) == len(text) else text.translate(_ASCII_LOWER)  # İ becomes two letters
    for ending in _ENDINGS_OF_NAMES:
        end = 0
        while (at := lower.find(ending, end)) >= 0:
            end = at + len(ending)
            if found := _VALUE.match(text, end):
                name = _START_OF_A_NAME.search(text, max(at - 30, 0), at)
                part = "quoted" if found["quote"] else "bare"
                if name and is_secret_text(secrecy_of(name[0] + ending), found[part]):
                    yield found.end(part) - len(without_scheme(found[part])), found.end(part)
