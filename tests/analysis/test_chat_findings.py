"""Findings about models and questions: each kind is named, and what only looks like it is not."""

import linecache
import os
import sys
from contextlib import closing, suppress

import pytest
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.types import interrupt
from support import chat_faults as graphs
from support.chat_faults import MISTAKES, SOUND, Verdict, alone, answer_to, inside, mistaken, stopped
from support.fake_model import ask, scripted
from support.foreign import read, their_saver
from support.programs import ROOT, recorded, stored_runs
from support.provider_server import ProviderServer
from support.runtimes import WORKERS
from support.small_graphs import agent

from loopscope import Debugger
from loopscope.analysis.chat import repeated_calls
from loopscope.analysis.finding import faults_among
from loopscope.analysis.findings import Findings
from loopscope.analysis.misfits import misfit
from loopscope.runtime.instruments import interrupts as noting
from loopscope.sources.origin import origin_of

SOME = ["a tool catches", "two tools ask", "another draft", "a TypedDict", "a misnamed tool"]


def finish(debugger):
    stop = debugger.run()
    while stop.reason == "interrupt":
        answers = {one.id: answer_to(one.value) for one in stop.interrupts}
        stop = debugger.answer(answers if len(answers) > 1 else answers.popitem()[1])
        stop = debugger.run() if stop.reason == "step" else stop
    return debugger.findings()


def found(graph):
    with Debugger(graph) as d:
        d.start(ask())
        return finish(d)


def stored(graph, db):
    with their_saver(db) as saver:
        graphs.run_to_the_end(graph, saver)
    history = read(db)
    return Findings(history).at(history.head())


def named(findings):
    return [(one.code, one.level, one.node, one.path) for one in findings]


def assert_named(findings, mistake, path=()):
    assert named(findings) == [(mistake.code, mistake.level, mistake.node, path)]
    assert mistake.words in findings[0].message
    if mistake.line:
        assert findings[0].file.endswith("chat_faults.py")
        assert mistake.line in linecache.getline(graphs.__file__, findings[0].line)


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_named_in_a_run_an_async_subgraph_and_a_database(name, tmp_path):
    mistake = MISTAKES[name]
    assert_named(found(mistake.build()), mistake)
    if not mistake.is_sync_only:
        assert_named(found(inside(mistake.build())), mistake, ("outer",))
    if mistake.stored:
        findings = stored(alone(mistake.build()), str(tmp_path / "theirs.sqlite"))
        assert named(findings) == [(mistake.code, mistake.stored, mistake.node, ("work",))]


@pytest.mark.parametrize("name", SOUND)
def test_what_only_looks_like_a_mistake_has_no_finding(name, tmp_path):
    assert found(SOUND[name]()) == []
    assert found(inside(SOUND[name]())) == []
    assert stored(SOUND[name](), str(tmp_path / "theirs.sqlite")) == []


@pytest.mark.parametrize("runtime", WORKERS)
def test_mistakes_are_named_in_a_worker(debug):
    for name in SOME:
        with debug(mistaken, name) as d:
            d.start(ask())
            assert_named(finish(d), MISTAKES[name])


@pytest.mark.slow
def test_mistakes_are_named_in_an_attached_program(tmp_path):
    db, env = (
        tmp_path / "runs.sqlite",
        {**os.environ, "PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), str(ROOT)])},
    )
    program = sys.executable, "-m", "support.chat_faults", *SOME, "a task for each call"
    assert recorded(db, *program, env=env, cwd=tmp_path).returncode == 0
    findings = {}
    for run, history in stored_runs(db):
        history.use_shape(shape := origin_of(run).shape)
        findings.setdefault(shape.name, []).extend(Findings(history).at(history.head()))
    for name in SOME:
        assert_named(findings.pop(name), MISTAKES[name])
    assert findings == {"a task for each call": []}


@pytest.mark.parametrize(
    "name", ["a call after the questions", "a call in a @task", "an agent in a tool asks"]
)
def test_going_back_to_answer_again_is_no_fault(name):
    with Debugger(SOUND[name]()) as d:
        d.start(ask())
        question = d.run()
        for _ in range(2):
            assert finish(d) == []
            d.goto(question.checkpoint_id)
            d.answer("Another answer")


@pytest.mark.parametrize(("pages", "level"), [("123", "note"), ("111", "fault")])
def test_a_repeated_call_is_a_note_while_another_result_of_its_rounds_changes(pages, level):
    messages = []
    for n, page in enumerate(pages):
        calls = [{"name": name, "args": {}, "id": f"{name}{n}"} for name in ("scroll", "read")]
        results = [ToolMessage("ok", tool_call_id=f"scroll{n}"), ToolMessage(page, tool_call_id=f"read{n}")]
        messages += [AIMessage("", tool_calls=calls), *results]
    assert [one.level for one in repeated_calls(messages[:-2])] == [level] * 2


def test_a_finding_belongs_only_to_the_branch_whose_work_had_it():
    replies = iter([stopped("It", finish_reason="length"), stopped("It is 42", finish_reason="stop")])
    with Debugger(agent("v2", graphs.FakeModel(respond=lambda messages: next(replies)))) as d:
        first = d.start(ask())
        cut = d.run()
        d.goto(first.checkpoint_id)
        d.edit_message(first.values["messages"][0].id, "Again")
        assert finish(d) == []
        d.goto(cut.checkpoint_id)
        assert [one.code for one in d.findings()] == ["reply_cut_off"]


@pytest.mark.parametrize(
    ("reply", "code", "words"),
    [
        (stopped("It", stopReason="max_tokens"), "reply_cut_off", "stopReason=max_tokens"),
        (stopped("It", done_reason="length"), "reply_cut_off", "done_reason=length"),
        (stopped("It", finish_reason="lengthlength"), "reply_cut_off", "(finish_reason=length)"),
        (stopped("It", finish_reason="SAFETY"), "reply_cut_off", "the provider's filter"),
        (stopped(incomplete_details={"reason": "max_output_tokens"}), "reply_cut_off", "before any text"),
        (stopped(prompt_feedback={"block_reason": "SAFETY"}), "empty_reply", "block_reason=SAFETY"),
        (
            stopped([{"type": "thinking", "thinking": "Hm"}], stop_reason="end_turn"),
            "empty_reply",
            "end_turn",
        ),
        (AIMessage("", additional_kwargs={"refusal": "I cannot"}), "empty_reply", "refused: I cannot"),
        (AIMessage(" \n"), "empty_reply", "no stop reason"),
    ],
)
def test_each_providers_stop_reason_is_quoted(reply, code, words):
    (finding,) = found(agent("v2", scripted(reply)))
    assert (finding.code, words in finding.message) == (code, True)


@pytest.fixture(scope="module")
def provider():
    with closing(ProviderServer()) as server:
        yield server


def client(kind, server, **options):
    model = ChatOpenAI if kind == "openai" else ChatAnthropic
    return model(model="m", api_key="unused", base_url=server.url(kind), **options)


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize(
    ("kind", "field", "usual", "cut"),
    [
        ("openai", "finish_reason", "tool_calls", "length"),
        ("anthropic", "stop_reason", "tool_use", "max_tokens"),
    ],
)
def test_a_real_clients_cut_call_and_unknown_tool_are_named(provider, kind, field, usual, cut, streaming):
    graph = agent("create_agent", client(kind, provider, streaming=streaming))
    provider.replacements = {f'"{field}": "{usual}"': f'"{field}": "{cut}"', '"multiply"': '"multiple"'}
    cut_off, unknown = found(graph)
    assert f"={cut}) in its call to multiple" in cut_off.message
    assert "which it was not offered. The nearest is 'multiply'" in unknown.message
    provider.replacements = {}
    assert found(graph) == []


@pytest.mark.parametrize(
    ("kind", "method"),
    [("openai", "json_schema"), ("anthropic", "json_schema"), ("anthropic", "function_calling")],
)
def test_a_real_clients_reply_that_does_not_fit_is_named(provider, kind, method):
    model = client(kind, provider).with_structured_output(Verdict, method=method)
    sent = [
        *ask()["messages"],
        stopped(calls=[("f", {})]),
        {"role": "tool", "content": "7", "tool_call_id": "c1"},
    ]
    graph = alone(lambda state: model.invoke(sent if method == "json_schema" else "Well?") and None)
    provider.structured, provider.replacements = '{"wrong": 1}', {"It is 7.": r"{\"wrong\": 1}"}
    (finding,) = found(graph)
    assert (finding.code, "answer" in finding.message) == ("invalid_structured_output", True)
    provider.structured, provider.replacements = '{"answer": "7"}', {"It is 7.": r"{\"answer\": \"7\"}"}
    assert faults_among(found(graph)) == []


@pytest.mark.parametrize(
    ("value", "schema", "text"),
    [
        ({"n": "3"}, {"properties": {"n": {"type": "integer"}}}, None),
        ({"n": "x"}, {"properties": {"n": {"type": "integer"}}}, "n: 'x' is not of type 'integer'"),
        ({}, {"properties": {"n": {"default": 1}}, "required": ["n"]}, None),
        ({"a": {}}, {"properties": {"a": {"required": ["b"]}}}, "it lacks 'a.b', which is required"),
        ({"n": 1}, {"properties": {"n": {"$ref": "other.json"}}}, None),
        ({"n": 1}, {"type": "OBJECT"}, None),
    ],
)
def test_a_value_fails_a_schema_only_where_its_class_would_refuse_it(value, schema, text):
    wrong = misfit(value, schema)
    assert (wrong and wrong.text) == text


def test_noting_a_question_looks_at_no_file_until_its_task_has_ended(monkeypatch):
    """A thread that waits inside interrupt() is overtaken, and then cuts off the answers of the others."""
    events = []
    monkeypatch.setattr(noting, "is_library_file", lambda file: events.append("looked"))

    def work(state):
        with suppress(Exception):
            interrupt("Sure?")
        events.append("went on")

    assert [one.code for one in found(alone(work))] == ["interrupt_swallowed"]
    assert events == ["went on", "looked"]
