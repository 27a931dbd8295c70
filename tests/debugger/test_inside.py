"""What is recorded of the inside of a node, in each runtime."""

import asyncio
import json
import socket

import pytest
from langgraph.graph import StateGraph
from support import talking_graphs
from support.programs import GRAPH, stored_runs
from support.running import cli
from support.small_graphs import PATIENCE

from loopscope import Debugger
from loopscope.debugger.api import new_run_info
from loopscope.debugger.commands import Advance, Begin
from loopscope.debugger.run import Run
from loopscope.model.commands import AdmitEditor
from loopscope.model.errors import LoopscopeError
from loopscope.model.journal import Failure, Output
from loopscope.runtime.instruments.descriptions import describe_value, describe_variables
from loopscope.stores.locations import open_database


@pytest.fixture
def records(debug, tmp_path):
    def records(kind, *build):
        with debug(*build, db=tmp_path / "runs.sqlite") as debugger:
            debugger.start({"log": []})
            debugger.run()
        [(_, history)] = stored_runs(tmp_path / "runs.sqlite")
        return [
            (history.step(one.checkpoint_id), one) for one in history.journal.records if type(one) is kind
        ]

    return records


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
def test_output_is_filed_under_the_task_that_made_it(records, is_async):
    found = records(Output, talking_graphs.talking, is_async)
    assert len({one.task_id for _, one in found}) == 4
    assert sorted((step.path, step.number, one.node, one.kind, one.text) for step, one in found) == [
        ((), 1, "work", "stdout", "one speaks"),
        ((), 1, "work", "stdout", "two speaks"),
        ((), 2, "host", "stdout", "back"),
        (("host",), 0, "inner", "custom", '{"token": "Hel"}'),
        (("host",), 0, "inner", "log", "INFO shop: 3 left"),
        (("host",), 0, "inner", "stderr", "no newline"),
    ]


def test_a_flood_keeps_its_start_and_its_end_and_says_what_is_missing(records):
    texts = [one.text for _, one in records(Output, talking_graphs.flooding)]
    [missing] = [text for text in texts if text.startswith("[Over the limit")]
    lines = [text for text in texts if text.startswith("line")]
    assert texts[0].endswith("x [90,000 more characters are not kept]")
    assert (lines[0], lines[-1]) == ("line 0", "line 19999")
    assert f" {20_000 - len(lines):,} of its lines" in missing
    assert sum(map(len, texts)) < 50_000


def test_a_failure_has_the_locals_of_the_users_frames(records):
    [(_, failure)] = records(Failure, talking_graphs.failing)
    [found] = [frame["locals"] for frame in failure.frames if "locals" in frame]
    assert found["broken"].startswith("Broken(size=3, me=Broken(size=3")
    assert found["many"].endswith("19, … 999,980 more]")
    assert len(found["long"]) == 2001
    assert [found[name] for name in ("state", "token", "quoted", "headers", "client")] == [
        "{'log': []}",
        "***",
        "'sent ***'",
        "{'Authorization': ***}",
        "Client(url=***, api_key=***)",
    ]


def test_a_failure_in_a_task_group_has_the_frame_that_raised(tmp_path):
    async def fetch(page):
        raise KeyError(page)

    async def node(state):
        async with asyncio.TaskGroup() as group:
            group.create_task(fetch(7))

    graph = StateGraph(dict).add_node(node).set_entry_point("node").compile()
    with Debugger(graph, tmp_path / "runs.sqlite") as debugger:
        debugger.start({})
        assert type(debugger.run().error) is ExceptionGroup
    [(_, history)] = stored_runs(tmp_path / "runs.sqlite")
    failure = history.journal.last_failure(history.head().id)
    own = [frame for frame in failure.frames if frame["user"]]
    assert [frame["function"] for frame in own] == ["node", "fetch"]
    assert own[-1]["locals"] == {"page": "7"}
    assert failure.hint == "The frames lead to the first error of this group, KeyError: 7."


def test_run_prints_output_and_locals_as_json_and_the_terminal_gets_them_too(project):
    project(
        {"agent.py": GRAPH.replace("with open(", "print(name, 1 / (state['n'] - 3))\n            with open(")}
    )
    result = cli("run", "agent.py:graph", "--input", '{"n": 0}', "--json")
    *steps, ending = map(json.loads, result.out.splitlines())
    assert [(step["ran"], step["output"]) for step in steps if step["output"]] == [
        ([node], [{"node": node, "kind": "stdout", "text": f"{node} {1 / n}"}])
        for node, n in (("first", -3), ("x", -2), ("y", -1))
    ]
    assert "y -1.0" in result.err
    assert [frame["locals"]["name"] for frame in ending["failure"]["frames"] if frame["user"]] == ["'last'"]


class Editor:
    """Speaks the Debug Adapter Protocol."""

    def __init__(self, port):
        self.file = socket.create_connection(("127.0.0.1", port), PATIENCE).makefile("rwb")
        self.sent = 0

    def send(self, command, **arguments):
        self.sent += 1
        body = json.dumps({"seq": self.sent, "type": "request", "command": command, "arguments": arguments})
        self.file.write(f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
        self.file.flush()

    def await_(self, name):
        while True:
            length = int(self.file.readline().split()[1])
            message = json.loads(self.file.read(length + 2))
            if name in (message.get("event"), message.get("command")):
                return message.get("body")

    def ask(self, command, **arguments):
        self.send(command, **arguments)
        return self.await_(command)


@pytest.mark.slow
def test_an_editor_attaches_to_a_paused_worker_and_stops_on_a_line(project, loader, tmp_path):
    source = (project({"agent.py": GRAPH}) / "agent.py").read_text().splitlines()
    line = next(number for number, text in enumerate(source, 1) if 'return {"n"' in text)
    graph = loader.target("agent.py:graph").graph
    run = Run(graph, open_database(None), new_run_info(None, {}, None))
    run.do(Begin({"n": 41}))
    editor = Editor(port := graph.driver.ask(AdmitEditor()))
    editor.ask("initialize", adapterID="debugpy")
    editor.send("attach", connect={"port": port})
    editor.await_("initialized")
    editor.ask("setBreakpoints", source={"path": str(tmp_path / "agent.py")}, breakpoints=[{"line": line}])
    editor.ask("configurationDone")

    stepped = run.send(Advance("step"))
    thread = editor.await_("stopped")["threadId"]
    frame = editor.ask("stackTrace", threadId=thread)["stackFrames"][0]
    assert editor.ask("evaluate", expression="state['n']", frameId=frame["id"])["result"] == "41"
    editor.ask("continue", threadId=thread)
    assert stepped.result(PATIENCE).next == ("sub",)
    assert graph.driver.ask(AdmitEditor()) == port
    run.release()


def test_without_debugpy_it_says_what_to_install(project, loader):
    project({"agent.py": GRAPH + "\n    __import__('sys').modules['debugpy'] = None"})
    with pytest.raises(LoopscopeError, match="-m pip install debugpy"):
        loader.target("agent.py:graph").graph.driver.ask(AdmitEditor())


@pytest.mark.parametrize(
    "variables",
    [
        {"api_keys": {"openai": "hush-hush"}},
        {"credentials": {"user": "bob", "more": [{"pw": "hush"}]}},
        {"password": bytearray(b"hush")},
        {"password": "hush"},
    ],
)
def test_a_secrets_name_covers_every_text_inside_a_local_or_an_event(variables):
    for text in (repr(describe_variables(variables)), describe_value(variables)):
        assert "hush" not in text
        assert "***" in text
