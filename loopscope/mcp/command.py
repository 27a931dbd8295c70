"""The command `mcp`."""

from argparse import Namespace

from loopscope.model.errors import LoopscopeError
from loopscope.queries.runs import runs_at


def serve(args: Namespace) -> int:
    try:
        from loopscope.mcp.server import server_for
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != "mcp":
            raise
        raise LoopscopeError(
            "The MCP server needs version 2 of the package mcp. Install it with: pip install 'loopscope[mcp]'"
        ) from None
    with runs_at(args.db):  # a wrong one is refused now, where the editor shows why its server did not start
        pass
    server_for(args.db).run("stdio")
    return 0
