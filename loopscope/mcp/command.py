"""The command `mcp`."""

from argparse import Namespace

from loopscope.cli.runs import access_of
from loopscope.model.errors import LoopscopeError
from loopscope.model.summary import EVERY_RUN
from loopscope.queries.runs import runs_at
from loopscope.sources.agent_server.access import is_server_url


def serve(args: Namespace) -> int:
    try:
        from loopscope.mcp.server import server_for
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != "mcp":
            raise
        raise LoopscopeError(
            "The MCP server needs version 2 of the package mcp. Install Loopscope again with its extra, "
            "as in: uv tool install '/path/to/loopscope[mcp]'"
        ) from None
    access = access_of(args)
    # A wrong one is refused now, where the editor shows why its server did not start.
    with runs_at(args.db, access) as runs:
        if is_server_url(args.db):
            runs.sources[0].count(EVERY_RUN)
    server_for(args.db, access).run("stdio")
    return 0
