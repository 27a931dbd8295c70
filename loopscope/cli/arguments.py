"""Parses the command line and turns errors into exit statuses."""

import argparse
import os
import sys
from collections.abc import Sequence

from loopscope.model.errors import LoopscopeError
from loopscope.model.version import VERSION
from loopscope.runtime.first_import import import_for_good
from loopscope.web.launch import add_allow_host

_TARGET = "file.py:attr, package.module:attr, a folder or langgraph.json with an optional :name, or a design"
_INPUT = "text (one human message), JSON, or @file"
_DATABASE = "SQLite path or postgresql:// URL for your runs"
_RUN = "a run's id, a unique start of one, the thread_id that its program gave it, or `last`"
_READ = "SQLite path, postgresql:// URL or recording; opened read-only. Default: your own runs"
_READ_OR_SERVER = f"an Agent Server's URL, {_READ}"
_PYTHON = "the interpreter or venv that runs the graph; default: the project's, else the active one"
_OTHERS = """other commands:
  run TARGET              print each step of a run
  exec -- COMMAND...      run your own program, and show the graph runs that it makes
  inspect [DB]            list and search your runs, or the threads of a LangGraph database or server
  show RUN                print a run's call tree and findings, or one span
  follow RUN TEXT         tell where a text came from, where it went and where it was lost
  try RUN SPAN            send a recorded model call again, with another prompt or model
  mcp                     serve your runs to a coding agent, for reading
  delete RUN...           delete runs, and give the space back
  record RUN -o FILE      write a recording of a stored run, or LangGraph's own tables
  replay FILE...          run today's code on recordings, offline, and report the first difference
  export TARGET -o FILE   write the diagram, or a design's code
  check FILE              check a saved message history

exit status: 0 done, 1 a failure, a fault or a difference, 2 bad usage or input, 3 stopped early"""


def _serve(parser: argparse.ArgumentParser) -> None:
    parser.description, parser.epilog = "Serve the step debugger and loop builder for LangGraph.", _OTHERS
    parser.add_argument("target", nargs="?", metavar="TARGET", help=_TARGET)
    parser.add_argument("--input", help=_INPUT)
    parser.add_argument("--db", help=_DATABASE)
    parser.add_argument("--python", metavar="PATH", help=_PYTHON)
    parser.add_argument("--host", default="127.0.0.1", help="beyond loopback, an access token is required")
    add_allow_host(parser)
    _page_options(parser)
    parser.add_argument("--version", action="version", version=VERSION)


def _page_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="default: the first free one from 8501")
    parser.add_argument("--no-browser", action="store_true")


def _exec(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--pause] [--db DB] [--port N] [--no-browser] [--no-page] -- COMMAND..."
    parser.description = "Run your own program, and show the graph runs that it makes."
    parser.add_argument("--pause", action="store_true", help="hold each call before its first node")
    parser.add_argument("--db", help=_DATABASE)
    _page_options(parser)
    parser.add_argument(
        "--no-page", action="store_true", help="only store the runs, and end with the command"
    )
    parser.add_argument(
        "command", nargs=argparse.REMAINDER, metavar="COMMAND", help="such as uvicorn app:app"
    )


def _run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", metavar="TARGET", help=_TARGET)
    parser.add_argument("--input", help=_INPUT)
    parser.add_argument("--context", help="JSON or @file")
    parser.add_argument("--config", help="JSON or @file")
    parser.add_argument("--answer", action="append", default=[], help="text or JSON; once for each interrupt")
    parser.add_argument("--python", metavar="PATH", help=_PYTHON)
    parser.add_argument("--max-steps", type=_count, default=1000, help="default: %(default)s")
    parser.add_argument("--db", help=_DATABASE)
    parser.add_argument("--record", metavar="FILE", help="also write a recording, for `loopscope replay`")
    _add_expect(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")


def _record(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Write a recording of the newest branch of a stored run, or all of it for SqliteSaver."
    )
    parser.add_argument("run", metavar="RUN", help=_RUN)
    parser.add_argument("--db", help=_READ)
    parser.add_argument("-o", "--output", metavar="FILE", required=True, help="FILE.json, or FILE.sqlite")
    _add_expect(parser)


def _add_expect(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--expect",
        action="append",
        default=[],
        metavar="EXPRESSION",
        help="a condition on the final state, such as len(messages) < 9; kept in the recording",
    )


def _replay(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Run today's code with the replies, results, requests, times and ids of recordings.\n"
        "Plain nodes really run. Anything real that was not recorded is refused."
    )
    parser.add_argument("paths", nargs="+", metavar="FILE_OR_FOLDER")
    parser.add_argument("--target", metavar="T", help="the graph to run, in place of the recording's own")
    parser.add_argument(
        "--tools", choices=("recorded", "live"), default="recorded", help="live runs real tools"
    )
    parser.add_argument(
        "--ignore",
        action="append",
        default=[],
        metavar="REGEX",
        help="text, or a key, that does not count; kept in the file",
    )
    _add_expect(parser)
    with_the_model = parser.add_mutually_exclusive_group()
    with_the_model.add_argument(
        "--update", action="store_true", help="accept the new behaviour; calls the model for changed requests"
    )
    with_the_model.add_argument(
        "--live",
        action="store_true",
        help="call the model for changed requests, and judge by the expectations",
    )
    parser.add_argument("--repeat", type=_count, metavar="N", help="with --live: try each recording N times")
    parser.add_argument("--python", metavar="PATH", help=_PYTHON)
    parser.add_argument("--json", action="store_true", help="print one JSON object for each recording")


def _export(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", metavar="TARGET", help=_TARGET)
    parser.add_argument(
        "-o", "--output", required=True, help=".svg .png .pdf .dot .mmd .txt, or .py for a design"
    )
    parser.add_argument("--input", help=f"run the graph and mark its path: {_INPUT}")
    parser.add_argument("--python", metavar="PATH", help=_PYTHON)
    parser.add_argument("--expand", action="store_true", help="draw subgraphs too")


def _add_access(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--key-env", metavar="VARIABLE", help="the variable that holds the server's API key")
    parser.add_argument(
        "--header-env",
        action="append",
        default=[],
        metavar="HEADER=VARIABLE",
        help="send the server this header, with that variable's value",
    )


def _inspect(parser: argparse.ArgumentParser) -> None:
    parser.description = "List runs, last active first."
    parser.add_argument("db", nargs="?", metavar="DB", help=_READ_OR_SERVER)
    parser.add_argument("--db", dest="named_db", metavar="DB", help="the same")
    _add_access(parser)
    parser.add_argument("--thread", metavar="RUN", help=f"print its steps: {_RUN}")
    parser.add_argument(
        "--search",
        default="",
        metavar="TEXT",
        help="in ids, and in any text of your own runs; on a server, KEY=VALUE finds metadata",
    )
    parser.add_argument(
        "--faulty", action="store_true", help="only those that failed, were cut off or have a fault"
    )
    parser.add_argument(
        "--status", choices=("ok", "error", "waiting", "running", "cut_off"), help="of the last turn"
    )
    parser.add_argument("--limit", type=_count, metavar="N", help="at most so many")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")


def _show(parser: argparse.ArgumentParser) -> None:
    parser.description = "Print a run's call tree with its findings, or one span with its input and output."
    parser.add_argument("run", metavar="RUN", help=_RUN)
    parser.add_argument("--span", metavar="ID", help="as the tree numbers it")
    parser.add_argument("--full", action="store_true", help="cut no value short, and leave out no span")
    parser.add_argument("--db", help=_READ_OR_SERVER)
    _add_access(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")


def _follow(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Tell where a text came from, where it was carried and where it was lost. No model is called.\n"
        "Case, spacing, JSON's escapes and the spelling of a number do not matter.\n"
        "The exit status is 1 if the text is nowhere."
    )
    parser.add_argument("run", metavar="RUN", help=_RUN)
    parser.add_argument("text", metavar="TEXT", help="a word, a number or a phrase")
    parser.add_argument("--db", help=_READ_OR_SERVER)
    _add_access(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object for each event")


def _try(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Send a recorded model call again, and print the replies.\n"
        "This imports your graph, and spends tokens. No node or tool runs, and the run stays as it is."
    )
    parser.add_argument("run", metavar="RUN", help=_RUN)
    parser.add_argument("span", metavar="SPAN", help="the id of a model call, from `show` or `follow`")
    parser.add_argument("--system", metavar="TEXT", help="the whole system prompt, as text or @file")
    parser.add_argument("--model", metavar="NAME", help="another at the same address, or provider:name")
    parser.add_argument("--samples", type=_count, default=1, metavar="N", help="default: %(default)s")
    parser.add_argument("--db", help=_READ)
    parser.add_argument("--json", action="store_true", help="print one JSON object for each sample")


def _mcp(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Serve list_runs, show_run, show_span, follow and compare to an MCP client, over stdio.\n"
        "It only reads. It needs Loopscope's extra [mcp]"
    )
    parser.add_argument("--db", help=_READ_OR_SERVER)
    _add_access(parser)


def _delete(parser: argparse.ArgumentParser) -> None:
    parser.description = "Delete runs of your own, and give the space back."
    parser.add_argument("runs", nargs="*", metavar="RUN", help=_RUN)
    parser.add_argument(
        "--older-than", type=_days, metavar="DAYS", help="all that were last active before that"
    )
    parser.add_argument("--db", help=_DATABASE)


def _check(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="saved messages, a request body, or an exported run or trace"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object for each finding")


_COMMANDS = {
    "": _serve,
    "run": _run,
    "exec": _exec,
    "record": _record,
    "replay": _replay,
    "export": _export,
    "inspect": _inspect,
    "show": _show,
    "follow": _follow,
    "try": _try,
    "mcp": _mcp,
    "delete": _delete,
    "check": _check,
}
_COMMANDS_IN = {  # the rest are in commands.py
    "": ("cli.commands", "serve"),
    "exec": ("cli.exec", "execute"),
    "record": ("cli.recordings", "record"),
    "replay": ("cli.replay", "replay"),
    "follow": ("cli.follow", "follow"),
    "try": ("cli.trial", "try_call"),
    "mcp": ("mcp.command", "serve"),
    **{name: ("cli.runs", name) for name in ("inspect", "show", "delete")},
}


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError("must be a whole number, 0 or more")
    return min(int(text), sys.maxsize)


def _days(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal():
        raise argparse.ArgumentTypeError("must be a number of days, such as 30 or 0.5")
    return float(text)


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    name = words.pop(0) if words and words[0] in _COMMANDS else ""
    parser = argparse.ArgumentParser(
        f"loopscope {name}".strip(), formatter_class=argparse.RawDescriptionHelpFormatter
    )
    _COMMANDS[name](parser)
    try:
        arguments, extra = parser.parse_known_args(words)
        if extra:
            commands_hint = "" if name else f". The commands are: {', '.join(filter(None, _COMMANDS))}"
            parser.error(f"unrecognized arguments: {' '.join(extra)}{commands_hint}")
        # LangGraph is slow to import, and --help does not need it.
        module, function = _COMMANDS_IN.get(name, ("cli.commands", name))
        status: int = getattr(import_for_good(f"loopscope.{module}"), function)(arguments)
        return status
    except LoopscopeError as error:
        print(f"loopscope: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
