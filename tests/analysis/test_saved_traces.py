"""Check on what LangSmith and Langfuse export."""

import json

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tracers.base import BaseTracer
from langgraph.graph import MessagesState
from support.fake_model import ask, scripted
from support.running import cli
from support.small_graphs import agent, wired

from loopscope import LoopscopeError
from loopscope.analysis.saved import all_clear, check_history, not_understood

CALL = {"id": "k1", "type": "function", "function": {"name": "stock", "arguments": "{}"}}
ASKED = {"role": "user", "content": "In stock?"}
CALLED = {"role": "assistant", "content": "", "additional_kwargs": {"tool_calls": [CALL]}}
RESULT = {"role": "tool", "content": "3", "tool_call_id": "k1"}
SCHEMAS = [
    {"role": "tool", "content": {"type": "function", "function": {"name": "stock", "parameters": {}}}},
    {"role": "tool", "content": {"name": "order", "input_schema": {"type": "object"}}},
]


class Tracer(BaseTracer):
    """LangSmith's own is one of these, and is given a model's input in the same form."""

    def __init__(self):
        super().__init__(_schema_format="original+chat")

    def _persist_run(self, run):
        self.run = exported(run)


def exported(run):
    fields = {
        name: getattr(run, name) for name in ("id", "trace_id", "name", "run_type", "inputs", "outputs")
    }
    text = json.dumps(
        fields, default=lambda one: one.model_dump() if hasattr(one, "model_dump") else str(one)
    )
    return {**json.loads(text), "child_runs": list(map(exported, run.child_runs))}


def traced(runnable, given):
    runnable.invoke(given, {"callbacks": [tracer := Tracer()]})
    return tracer.run


def flat(run):
    return [{**run, "child_runs": None}, *(one for child in run["child_runs"] for one in flat(child))]


def checked(value):
    return check_history(value if isinstance(value, str) else json.dumps(value), "trace.json")


def codes(value):
    found = checked(value)
    assert not_understood(found, "trace.json") is None
    return [finding.code for one in found for finding in one.findings]


def generation(id, given, trace="t1"):
    return {
        "id": id,
        "traceId": trace,
        "type": "GENERATION",
        "name": "Chat",
        "input": given,
        "output": CALLED,
    }


def trimming():
    """Its state is sound. Its model is sent the last message alone."""
    model = scripted("Fine")
    return wired("START>a", MessagesState, a=lambda state: {"messages": model.invoke(state["messages"][-1:])})


HISTORY = [
    HumanMessage("In stock?"),
    AIMessage("", tool_calls=[{"name": "stock", "args": {}, "id": "k1"}]),
    ToolMessage("3", tool_call_id="k1"),
]
LANGSMITH_FORMS = {
    "tree": lambda run: run,
    "list": flat,
    "lines": lambda run: "\n".join(map(json.dumps, flat(run))),
    "query": lambda run: {"runs": flat(run), "cursors": {"next": None}},
    "table": lambda run: [{**one, "inputs": json.dumps(one["inputs"])} for one in flat(run)],
    "one call": lambda run: next(one for one in flat(run) if one["name"] == "FakeModel"),
    "its inputs": lambda run: {"inputs": LANGSMITH_FORMS["one call"](run)["inputs"]},
    "its messages": lambda run: LANGSMITH_FORMS["one call"](run)["inputs"],
}


@pytest.mark.parametrize("form", LANGSMITH_FORMS)
def test_what_a_model_was_sent_is_checked_in_a_langsmith_export(form):
    as_saved = LANGSMITH_FORMS[form]
    assert codes(as_saved(traced(trimming().compile(), {"messages": HISTORY}))) == ["orphan_tool_result"]
    assert codes(as_saved(traced(agent(), ask()))) == []


def test_a_run_without_its_calls_is_checked_by_the_state_that_it_held():
    sound, faulty = (traced(trimming().compile(), {"messages": one}) for one in (HISTORY, HISTORY[::2]))
    assert [codes(flat(run)[0]) for run in (sound, faulty)] == [[], ["orphan_tool_result"]]


def test_a_state_that_has_a_key_named_inputs_is_no_trace():
    assert codes({"inputs": {"city": "Oslo"}, "messages": [ASKED, RESULT]}) == ["orphan_tool_result"]


def test_each_conversation_of_a_batch_is_checked_and_named():
    found = checked({"inputs": {"messages": [[ASKED], [ASKED, RESULT]]}})
    assert [one.place(finding) for one in found for finding in one.findings] == [
        "the input of run, conversation 2, message 2"
    ]


def test_the_tools_that_langfuse_lists_after_the_messages_are_no_results():
    assert all_clear(checked([ASKED, CALLED, RESULT, *SCHEMAS])) == "No faults in 3 messages."
    assert codes([ASKED, CALLED, *SCHEMAS]) == ["unanswered_tool_call"]
    with pytest.raises(LoopscopeError, match=r"Item 3 .* lacks 'tool_call_id'"):
        checked([ASKED, CALLED, {"role": "tool", "content": "3"}])


@pytest.mark.parametrize("stored", [lambda one: one, json.dumps, lambda one: json.dumps(json.dumps(one))])
@pytest.mark.parametrize(
    "exported",
    [
        lambda calls: {"id": "t1", "input": {"messages": [ASKED]}, "observations": calls},
        lambda calls: {"trace": {"id": "t1", "input": "In stock?"}, "observations": calls},
        lambda calls: {"data": calls, "meta": {"page": 1}},
        lambda calls: calls,
    ],
)
def test_a_fault_is_found_once_in_a_langfuse_trace_though_each_later_call_repeats_it(exported, stored):
    tool = {"id": "o0", "traceId": "t1", "type": "TOOL", "name": "stock", "input": ["a", "b", "c"]}
    inputs = [[ASKED], [ASKED, RESULT], [ASKED, RESULT, ASKED]]
    calls = [generation(f"o{n}", stored([*one, *SCHEMAS])) for n, one in enumerate(inputs, 1)]
    found = checked(exported([tool, *calls]))
    assert [(one.place(finding), finding.code) for one in found for finding in one.findings] == [
        ("the input of Chat o2, message 2", "orphan_tool_result")
    ]
    assert not_understood(found, "trace.json") is None


def test_the_same_fault_in_two_traces_is_two_faults():
    assert codes([generation("o", [RESULT], trace) for trace in ("t1", "t2")]) == ["orphan_tool_result"] * 2


@pytest.mark.parametrize("lost", [None, {}, '[{"role": "user", "cont'])
def test_a_call_whose_input_was_hidden_or_cut_is_not_called_sound(lost, tmp_path):
    (file := tmp_path / "trace.json").write_text(
        json.dumps([generation("o1", [ASKED]), generation("o2", lost)])
    )
    result = cli("check", file)
    assert (result.status, "At the input of Chat o2, it holds no messages" in result.err) == (2, True)
    with pytest.raises(LoopscopeError, match="is a trace, but it holds no messages"):
        checked(generation("o2", lost))
