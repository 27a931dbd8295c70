"""`run --record`, `record` and `replay`, and the files that they read."""

import json
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support.outside_graphs import everything
from support.programs import EXEC
from support.replays import finish
from support.running import cli, write_files
from support.stored import list_runs

import loopscope
from loopscope.recordings import reader, writer
from loopscope.recordings.recording import record
from loopscope.stores.locations import open_database

pytestmark = pytest.mark.filterwarnings("ignore:One process cannot keep two projects apart")
FIXTURE = Path(__file__).parents[1] / "fixtures" / "recording-v1.json"
SHOP = """
    import random
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.tools import tool
    from langgraph.graph import MessagesState, StateGraph
    from langgraph.types import interrupt

    class State(MessagesState):
        took: float
        note: str

    @tool
    def price(item: str) -> int:
        "Looks up a price."
        open("priced", "a").write(item)
        return random.randrange(10**9)

    model = GenericFakeChatModel(messages=iter(lambda: str(random.random()), None))
    def quote(state):
        return {"messages": [model.invoke(f"Quote {price.invoke('pen')}")]}
    def confirm(state):
        return {"note": interrupt("Buy?")}
    builder = StateGraph(State).add_sequence([quote, confirm]).set_entry_point("quote")
    graph = builder.compile()
"""


@pytest.fixture
def shop(project):
    folder = project({"shop.py": SHOP})
    with loopscope.Debugger(loopscope.load("shop.py:graph")) as debugger:
        finish(debugger, {"messages": ["Hi"]}, answers=["yes"])
        run = debugger._run
        info = replace(run.state.info, origin={"target": f"{folder}/shop.py:graph"})
        writer.save(record(run.history, run.here, info), folder / "run.json")
    return folder


def change(folder, *pairs):
    source = (folder / "shop.py").read_text()
    for old, new in pairs:
        assert old in source
        source = source.replace(old, new)
    (folder / "shop.py").write_text(source)


def test_ignored_patterns_are_kept_in_the_file(shop):
    change(
        shop,
        ('interrupt("Buy?")}', 'interrupt("Buy?") + f" (job {random.random()})", "took": random.random()}'),
    )
    result = cli("replay", "run.json", "--ignore", "took", "--ignore", r" \(job .*\)")
    assert (result.status, reader.load(shop / "run.json").ignore) == (0, ["took", r" \(job .*\)"]), result
    loopscope.replay("run.json")
    assert "not a regular expression" in cli("replay", "run.json", "--ignore", "(").err


@pytest.mark.slow
def test_update_follows_a_new_route_and_runs_no_tool_unasked(shop):
    before = (shop / "run.json").read_text()
    change(shop, ("[quote, confirm]", "[quote, ('log', lambda state: {}), confirm]"), ("'pen'", "'ink'"))
    refused = cli("replay", "run.json", "--update")
    assert (refused.status, "Pass --tools live" in refused.err) == (2, True)
    assert ((shop / "run.json").read_text(), (shop / "priced").read_text()) == (before, "pen")
    assert cli("replay", "run.json", "--update", "--tools", "live").out.startswith("updated  run.json")
    steps = reader.load(shop / "run.json").steps
    assert ([step.ran for step in steps], steps[-1].state["note"]) == (
        [[], ["quote"], ["log"], ["confirm"]],
        "yes",
    )
    loopscope.replay("run.json")
    assert (shop / "priced").read_text() == "penink"


@pytest.mark.slow
def test_a_programs_run_is_recorded_though_its_thread_is_older(project):
    main = """
        import sys
        from langgraph.checkpoint.sqlite import SqliteSaver
        from langgraph.types import Command
        import shop
        def main():
            builder = vars(shop).pop("builder")
            del shop.graph
            with SqliteSaver.from_conn_string("own.sqlite") as saver:
                graph, config = builder.compile(saver), {"configurable": {"thread_id": "1"}}
                for word in sys.argv[1:]:
                    graph.invoke(Command(resume=word) if word == "yes" else {"messages": [word]}, config)
        main()
    """
    folder = project({"shop.py": SHOP, "main.py": main})
    subprocess.run([sys.executable, "main.py", "Hi"], check=True)
    subprocess.run(
        [*EXEC, "--no-page", "--db", "runs.sqlite", "--", sys.executable, "main.py", "yes", "More"],
        check=True,
    )
    [run] = list_runs(open_database("runs.sqlite"))
    result = cli("record", run.thread_id, "--db", "runs.sqlite", "-o", "run.json")
    assert (result.status, "Replay it with --target" in result.err) == (0, True)
    assert [step.by for step in reader.load(folder / "run.json").steps] == [
        "start",
        "nodes",
        "input",
        "nodes",
        "nodes",
    ]
    assert "Pass --target" in cli("replay", "run.json").err
    assert cli("replay", "run.json", "--target", "shop.py:graph").status == 0
    assert (folder / "priced").read_text() == "pen" * 2


def test_a_folder_is_replayed_whole_whatever_becomes_of_one_file(project):
    folder = project({"design.json": "{}", "all/other.json": "{}"})
    assert cli("run", "design.json", "--record", "all/a.json").status == 0
    text = (folder / "all/a.json").read_text()
    write_files(
        folder, {"all/b.json": text[:900], "all/deep/c.json": text.replace('"next": []', '"next": ["x"]')}
    )
    result = cli("replay", "all", "--json")
    lines = list(map(json.loads, result.out.splitlines()))
    assert (result.status, [(line["same"], line.get("kind")) for line in lines]) == (
        2,
        [(True, None), (False, "route")],
    )
    assert "all/b.json is cut off" in result.err
    assert "was edited after Loopscope wrote it" in cli("replay", "all/deep").out
    assert "is not a recording, so it is kept" in cli("run", "design.json", "--record", "design.json").err
    assert "has no thread" in cli("record", "nothing", "-o", "x.json").err


def test_an_import_cannot_reach_another_host(shop):
    change(
        shop, ("import random", "import random, socket; socket.create_connection(('provider.invalid', 443))")
    )
    with pytest.raises(loopscope.LoopscopeError, match=r"connection to provider\.invalid:443 was refused"):
        loopscope.replay("run.json")


def test_format_1_still_replays_and_is_whole_when_it_is_written_again(tmp_path):
    loopscope.replay(FIXTURE)
    writer.save(old := reader.load(FIXTURE), path := tmp_path / "again.json")
    assert vars(reader.load(path)) == vars(old)


def test_format_2_replays_and_is_written_as_it_was():
    assert writer.FORMAT_VERSION == 2, "add a fixture"
    path = FIXTURE.with_name("recording-v2.json")
    loopscope.replay(path, everything())
    assert writer.file_of(reader.load(path), path) == path.read_bytes()


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"format": 1,\n', '"format": 3,\n', "from a newer Loopscope"),
        ('"kind": "recording"', '"kind": "other"', "is not a recording"),
        ('"$message": 2', '"$message": 99', "refers to message 99"),
        ('"$messages": "1"', '"$messages": "1-99999999999"', "refers to message"),
        ('"ran": ["model"]', '"run": ["model"]', "steps.1.run: there is no such field"),
        ('"ignore": []', '"ignore": ["["]', "not a regular expression"),
        ('"ignore": []', '<<<<<<< HEAD\n"ignore": []', "merge conflict"),
    ],
)
def test_a_damaged_file_is_named(old, new, said, tmp_path):
    (tmp_path / "run.json").write_text(FIXTURE.read_text().replace(old, new, 1))
    result = cli("replay", tmp_path / "run.json")
    assert (result.status, said in result.err) == (2, True), result.err


def test_no_edit_of_a_file_gives_an_error_that_is_not_ours(tmp_path):
    chance, graph = (
        random.Random(1),
        loopscope.build(loopscope.LoopSpec(**json.loads(FIXTURE.read_text())["design"])),
    )
    outcomes = set()
    for _ in range(60):
        data = parent = json.loads(FIXTURE.read_text())
        key = chance.choice(["steps", "steps", "messages"])
        while isinstance(parent[key], dict | list) and parent[key] and chance.random() < 0.85:
            parent = parent[key]
            key = chance.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        parent[key] = chance.choice([None, 7, "x", [], {}, [1], {"$loopscope": "date"}])
        (tmp_path / "run.json").write_text(json.dumps(data))
        try:
            outcomes.add(loopscope.replay(tmp_path / "run.json", graph))
        except (AssertionError, loopscope.LoopscopeError) as error:
            outcomes.add(type(error))
    assert outcomes >= {AssertionError, loopscope.LoopscopeError}
