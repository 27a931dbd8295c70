"""The server is asked by the SDK's own client."""

import asyncio
import os
import re
import sys
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool
from support.fake_model import ask, scripted
from support.follow_graphs import Followed, keeps_an_error_as_its_history
from support.programs import finish
from support.running import cli

from loopscope import Debugger
from loopscope.mcp.pages import PAGE

pytestmark = pytest.mark.slow  # the SDK takes a second to import
KEY = "sk-proj-Zq81mVx07LkdP3nWt5Yc"


def talk(db, conversation, *, over_stdio=False):
    """`conversation` is given a function that calls a tool, and gives its text."""
    from mcp import Client, StdioServerParameters

    from loopscope.mcp.server import server_for

    words = ["-m", "loopscope", "mcp", "--db", db]
    process = StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))

    async def main():
        async with Client(process if over_stdio else server_for(db)) as client:

            async def call(name, *, fails=False, **arguments):
                result = await client.call_tool(name, arguments)
                [content] = result.content
                assert result.is_error == fails, content.text
                assert fails or ("\nNext:\n- " in content.text and len(content.text) < PAGE + 1000)
                return content.text

            await conversation(call, client)

    asyncio.run(main())


def reading(text, answer="Read."):
    @tool
    def read() -> str:
        """Read."""
        return text

    return create_agent(scripted([("read", {})], answer), [read])


def test_an_agent_is_led_from_the_list_to_the_cause_and_nothing_is_written(tmp_path):
    db = Followed(tmp_path, keeps_an_error_as_its_history(), ask("I am in Porto"), ask("Where?")).db
    stored = Path(db).read_bytes()

    async def conversation(call, client):
        tools = (await client.list_tools()).tools
        assert [one.name for one in tools] == ["list_runs", "show_run", "show_span", "follow", "compare"]
        assert all(one.annotations.read_only_hint and one.description for one in tools)
        [run] = re.findall(r'show_run\(run="(.+?)"\)', await call("list_runs", search="porto"))
        tree = await call("show_run", run=run)
        assert "answer: Fine." in tree and "step 5 shrink" in tree and "--" not in tree
        story = await call("follow", run=run, text="porto")
        [span] = re.findall(r'span="(\d+)"\) shows where it was lost', story)
        assert "(unavailable: no answer in 30 s)" in await call("show_span", run=run, span=span)
        assert "nowhere" in await call("follow", run=run, text="Lisbon")

    talk(db, conversation, over_stdio=True)
    assert Path(db).read_bytes() == stored


def test_long_answers_come_in_pages_that_lose_nothing_and_show_no_key(tmp_path):
    lines = [f"row {n} of the ledger, signed with {KEY}" for n in range(400)]
    db = Followed(tmp_path, reading("\n".join([*lines, "z" * 20000]), f"I saw {KEY}"), ask(f"Use {KEY}")).db

    async def conversation(call, client):
        tree = await call("show_run")
        [span] = re.findall(r"^ *(\d+) +tool read", tree, re.M)
        assert "full=true has them" in await call("show_span", run="last", span=int(span))
        pages = [await call("show_span", run="last", span=span, full=True)]
        while f"page={len(pages) + 1} has more" in pages[-1]:
            pages.append(await call("show_span", run="last", span=span, full=True, page=len(pages) + 1))
        whole = "".join(pages)
        assert re.findall(r"row (\d+) of", whole) == list(map(str, range(400)))
        assert sum(map(len, re.findall("z{9,}", whole))) == 20000
        others = [await call("list_runs"), await call("follow", run="last", text="signed with")]
        assert "sk-proj" not in "".join([tree, whole, *others])
        assert f"pages 1 to {len(pages)}" in await call(
            "show_span", run="last", span=span, full=True, page=99, fails=True
        )

    talk(db, conversation)


def test_runs_that_are_made_meanwhile_are_listed_in_pages_and_compared(tmp_path):
    db = Followed(tmp_path, reading("Rent is 900."), ask()).db

    async def conversation(call, client):
        [first] = re.findall(r'run="(.+?)"', await call("list_runs"))
        for _ in range(10):
            await asyncio.to_thread(Followed, tmp_path, reading(f"Rent is 950. {KEY}"), ask())
        newer, older = await call("list_runs"), await call("list_runs", page=2)
        assert "page=2 has older runs" in newer and first not in newer
        assert first in older and "page=3" not in older
        assert "No runs found" in await call("list_runs", faulty=True)
        compared = await call("compare", run=first, other="last")
        assert "They part after 2 steps" in compared and "sk-proj" not in compared
        assert "message 3 differs:\n  A: tool: Rent is 900.\n  B: tool: Rent is 950. ***" in compared

    talk(db, conversation)


def test_two_branches_of_a_run_are_compared(tmp_path):
    with Debugger(reading("Rent is 900."), db := str(tmp_path / "runs.sqlite")) as debugger:
        start = debugger.start(ask("Rent?"))
        debugger.run()
        debugger.goto(start.checkpoint_id)
        debugger.edit_message(start.values["messages"][0].id, content="Deposit?")
        debugger.run()

    async def conversation(call, client):
        compared = await call("compare", run="last", other="last")
        assert "branch edit at step 0" in compared and "A: human: Rent?\n  B: human: Deposit?" in compared
        assert "On the branch edit at step 0:" in await call("follow", run="last", text="deposit")

    talk(db, conversation)


def test_a_bad_question_is_answered_with_its_fix(tmp_path):
    async def conversation(call, client):
        for name, arguments, said in [
            ("show_run", {"run": "zz"}, "no thread or run 'zz'"),
            ("show_run", {"page": 0}, "only page 1"),
            ("list_runs", {"page": 0}, "counted from 1"),
            ("show_span", {"run": "last", "span": "99"}, "no span '99'"),
            ("follow", {"run": "last", "text": ""}, "nothing to follow"),
            ("follow", {"run": "last"}, "text"),
            ("compare", {"run": "last", "other": "last"}, "Name another run"),
        ]:
            assert said in await call(name, fails=True, **arguments)

    talk(Followed(tmp_path, reading("Rent is 900."), ask()).db, conversation)


def test_the_server_does_not_start_without_its_database_or_its_extra(tmp_path):
    missing = cli("mcp", "--db", tmp_path / "none.sqlite")
    assert missing.status == 2 and "none.sqlite" in missing.err and list(tmp_path.iterdir()) == []
    code = "import sys; sys.modules['mcp'] = None; from loopscope.cli import main; sys.exit(main(['mcp']))"
    done = finish([sys.executable, "-c", code])
    assert done.returncode == 2 and "loopscope[mcp]" in done.stderr
