"""Graphs whose nodes print, log, stream and fail. Workers import this too."""

import asyncio
import logging
import sys
import threading
from dataclasses import dataclass

from langgraph.types import Send
from support.small_graphs import Inner, wired


def talking(is_async):
    """Two tasks of `work` write their lines in turns."""
    barrier = threading.Barrier(2)

    def work(name):
        for piece in (name, " speaks\n"):
            barrier.wait(30)
            print(piece, end="")

    async def work_async(name):
        for piece in (name, " speaks\n"):
            await asyncio.sleep(0.01)
            print(piece, end="")

    def inner(state, writer):
        logger = logging.Logger("shop")
        logger.addHandler(logging.StreamHandler())
        logger.info("%d left", 3)
        print("no newline", end="", file=sys.stderr)
        writer({"token": "Hel"})

    child = wired("START>inner", Inner, inner=inner).compile()

    def host(state, config):
        child.invoke({"value": 1}, config)
        print("back")

    builder = wired("START>a work>host", work=work_async if is_async else work, host=host)
    return builder.add_conditional_edges(
        "a", lambda state: [Send("work", "one"), Send("work", "two")]
    ).compile()


def flooding():
    def flood(state):
        print("x" * 100_000)
        for number in range(20_000):
            print("line", number)

    return wired("START>flood", flood=flood).compile()


class Broken:
    def __init__(self):
        self.size, self.me = 3, self

    def __repr__(self):
        raise SystemExit


@dataclass
class Client:
    url: str
    api_key: str


def failing():
    def node(state):
        token, broken, many = "s3cret-value", Broken(), list(range(10**6))
        client = Client("postgresql://ann:pa55word@host/db", "another-s3cret")
        quoted, headers, long = f"sent {token}", {"Authorization": "Bearer abc"}, "y" * 10**6
        raise ValueError(len([broken, many, client, quoted, headers, long]))

    return wired("START>node", node=node).compile()
