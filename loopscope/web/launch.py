"""What the server was started with."""

import argparse
import ipaddress
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

if TYPE_CHECKING:  # the command line's --help needs this module, and must not wait for LangGraph
    from loopscope.drivers.workers import Workers
    from loopscope.sources.own_runs import OwnRuns
    from loopscope.targets.target import Target

_NAME = re.compile(r"[a-z0-9_][a-z0-9_-]*(\.[a-z0-9_-]+)*")


@dataclass(frozen=True)
class AllowedHost:
    """Where a browser reaches a forwarding proxy. The scheme and the path serve only to print an address."""

    name: str
    port: int | None = None
    scheme: str = ""
    path: str = ""


@dataclass(frozen=True)
class Launch:
    target: str | None = None
    loaded: "Target | None" = None  # that target, unless it is a project with no graph chosen
    input: str | None = None
    runs: "OwnRuns | None" = None  # without them, those in the default database
    open_browser: bool = False
    allowed_hosts: tuple[AllowedHost, ...] = ()
    workers: "Workers | None" = None  # those that loaded the target
    recording: Path | None = None  # to open, in place of a target


def add_allow_host(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        type=allowed_host,
        metavar="NAME",
        help="a forwarding proxy's public host or URL; can be repeated; makes you need the token too",
    )


def allowed_host(typed: str) -> AllowedHost:
    """From a name, a name with a port, or a pasted URL."""

    def refusal(cause: str, fix: str) -> Exception:
        return argparse.ArgumentTypeError(f"{cause}. {fix}, as in --allow-host demo.example.com")

    text, copy = typed.strip(), "Give the host from your browser's address bar"
    if _is_address(text) and ":" in text:
        text = f"[{text}]"
    try:
        url = urlsplit(text if "://" in text else f"//{text}")
        name = (url.hostname or "").removesuffix(".").encode("idna").decode()
    except ValueError:
        raise refusal("that is not a host name", copy) from None
    # Errors quote the name alone, since a pasted URL can hold a password or a token.
    if "*" in name:
        raise refusal("a wildcard would also allow other people's hosts", "Give each host in full")
    if re.search(r"[,\s]", url.netloc) or "://" in url.path:
        raise refusal("a host has no commas or spaces", "Repeat the flag for each host")
    if url.scheme not in ("", "http", "https"):
        raise refusal(f"{url.scheme}:// is not http:// or https://", copy)
    if not (_NAME.fullmatch(name) or _is_address(name)) or name in ("http", "https"):
        raise refusal(f"{name!r} is not a host name" if name else "the host is missing", copy)
    if name in ("0.0.0.0", "::"):
        raise refusal(f"{name} is an address to listen on, and not a proxy's host", copy)
    try:
        return AllowedHost(name, url.port, url.scheme, url.path.rstrip("/"))
    except ValueError:
        raise refusal("the port is not a number up to 65535", "Correct it or leave it out") from None


def _is_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True


def script_launch(script: str) -> Launch:
    """From `streamlit run app.py -- --db DB`. Any other program that imports the script has its own argv."""
    parser = argparse.ArgumentParser("streamlit run app.py --")
    parser.add_argument("--db", help="SQLite path or postgresql:// URL for your runs")
    add_allow_host(parser)
    is_main = Path(sys.argv[0]).resolve() == Path(script).resolve()
    arguments, extra = parser.parse_known_args(sys.argv[1:] if is_main else [])
    if extra:
        parser.error(
            "this takes only --db and --allow-host. For a target, an input or a port, run `loopscope`."
        )
    from loopscope.drivers.workers import Workers
    from loopscope.sources.own_runs import OwnRuns

    # Importing Streamlit has set this one. It sets more once it serves, which is after this.
    shell = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
    hosts = tuple(arguments.allow_host)
    return Launch(runs=OwnRuns(arguments.db), allowed_hosts=hosts, workers=Workers(shell=shell))
