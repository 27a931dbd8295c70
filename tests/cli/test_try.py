import json
import sys
from contextlib import closing

import pytest
from support.fake_model import ask
from support.foreign import record
from support.programs import recorded
from support.provider_server import ProviderServer
from support.running import cli
from support.small_graphs import delegating
from support.spans import Shown

from loopscope import Debugger

KEY = "sk-test-0123456789abcdefghij"
AGENT = """
    import os
    from pathlib import Path
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    print("loading")

    def multiply(a: int, b: int) -> int:
        "Multiply."
        with Path("effects").open("a") as file:
            file.write("x")
        return a * b

    model = ChatOpenAI(model="gpt-4.1-mini", base_url=os.environ["ADDRESS"], max_retries=0)
    graph = create_agent(model, [multiply], system_prompt="Be brief.")
"""


@pytest.fixture
def provider(project, monkeypatch):
    project({"agent.py": AGENT, "prompt.txt": "Be thorough.\n"})
    with closing(ProviderServer()) as server:
        monkeypatch.setenv("ADDRESS", server.url("openai"))
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield server


@pytest.mark.slow
def test_try_says_what_it_calls_and_calls_only_the_model(provider, tmp_path):
    assert cli("run", "agent.py:graph", "--input", "6 x 7?", "--db", "runs.sqlite").status == 0
    shown, [first, _] = Shown("runs.sqlite"), provider.requests
    words = "try", "last", shown.of("model")[0]["id"], "--db", "runs.sqlite"
    done = cli(*words, "--system", "@prompt.txt", "--model", "gpt-4.1", "--samples", 2, "--json")
    assert done.status == 0
    assert "Making 2 calls of gpt-4.1 with the request of span" in done.err and "No tool runs." in done.err
    samples = list(map(json.loads, done.out.splitlines()))
    assert [one["tool_calls"] for one in samples] == [[{"name": "multiply", "args": {"a": 6, "b": 7}}]] * 2
    assert samples[0]["tokens"]["input"] and samples[0]["cost"]
    prompt, question = provider.requests[2]["messages"]
    assert (prompt["content"].strip(), question) == ("Be thorough.", first["messages"][1])
    assert provider.requests[2:] == [{**first, "model": "gpt-4.1", "messages": [prompt, question]}] * 2
    assert (tmp_path / "effects").read_text() == "x" and Shown("runs.sqlite").spans == shown.spans

    provider.fault = 401
    failed = cli(*words, "--system", "", "--samples", 2)
    assert failed.status == 1 and provider.requests[-1]["messages"] == [question]
    assert failed.out.startswith("recorded  multiply(a=6, b=7)\nsample 1  FAILED")
    assert "Of 2 samples, 2 failed." in failed.out and KEY not in failed.out + failed.err


@pytest.mark.slow
def test_a_call_of_a_programs_run_is_tried_from_any_folder(provider, tmp_path, tmp_path_factory, monkeypatch):
    db = tmp_path / "runs.sqlite"
    assert recorded(db, sys.executable, "-c", f"import agent; agent.graph.invoke({ask()})").returncode == 0
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    done = cli("try", "last", Shown(db).of("model")[1]["id"], "--db", db)
    assert done.status == 0 and "agent.py:graph, to find the model" in done.err
    assert provider.requests[2:] == provider.requests[1:2]
    assert "42" in done.out.splitlines()[1]


@pytest.mark.slow
def test_a_design_is_tried_with_its_scripted_model_and_no_other(project):
    project({"design.json": "{}"})
    cli("run", "design.json", "--db", "runs.sqlite")
    words = "try", "last", Shown("runs.sqlite").of("model")[0]["id"], "--db", "runs.sqlite"
    recorded_reply, sample = cli(*words, "--system", "Be brief.").out.splitlines()
    assert sample.removeprefix("sample 1") == recorded_reply.removeprefix("recorded")
    refused = cli(*words, "--model", "openai:gpt-4.1")
    assert refused.status == 2 and "only the scripted model" in refused.err and "Making" not in refused.err


@pytest.mark.slow
def test_what_cannot_be_tried_is_refused_with_what_to_do(tmp_path):
    own, theirs, file = (str(tmp_path / name) for name in ("own.sqlite", "theirs.sqlite", "run.json"))
    with Debugger(delegating(), own) as debugger:
        debugger.start(ask())
        debugger.run()
    record(theirs, delegating(), ask())
    cli("record", "last", "--db", own, "-o", file)
    call, inner = Shown(own).of("model")[0]["id"], [one["id"] for one in Shown(own).of("model")[1:3]]
    for words, said in [
        ((Shown(own).of("graph")[0]["id"], "--db", own), f"Those inside it are {', '.join(inner)}."),
        (("999", "--db", own), "no span '999'"),
        ((call, "--db", own, "--samples", "0"), "--samples must be 1 or more"),
        ((call, "--db", own, "--system", "@missing.txt"), "missing.txt"),
        ((call, "--db", own), "does not say where its graph is"),
        (("2", "--db", theirs), "This run has none on record"),
        ((Shown(file).of("model")[0]["id"], "--db", file), "Run the graph again"),
    ]:
        done = cli("try", "last", *words)
        assert (done.status, done.out) == (2, "") and said in done.err
