"""Questions for the scripted model, each chosen to make one option visible."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Scenario:
    title: str
    about: str
    question: str
    rules: list[dict[str, Any]] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)  # the options that it is meant to show
    earlier: tuple[tuple[str, str], ...] = ()  # the conversation before the question

    @property
    def script(self) -> list[dict[str, Any]]:
        return [*self.rules, *_BASICS]


def _rule(when: str, *replies: Any) -> dict[str, Any]:
    """A reply is its text, a list of calls, or all its fields."""
    forms: dict[type, str] = {str: "text", list: "calls"}
    return {"when": when, "replies": [{forms[type(r)]: r} if type(r) in forms else r for r in replies]}


def _call(name: str, **args: Any) -> dict[str, Any]:
    return {"name": name, "args": args}


_PRODUCT = _call("multiply", a="{a}", b="{b}")
_WEATHER = _call("weather", city="{city}")
_BASICS = [
    _rule(
        "What is {a} x {b}, and the weather in {city}?",
        {"reasoning": "Neither answer depends on the other, so ask for both.", "calls": [_PRODUCT, _WEATHER]},
        "{a} × {b} is **{multiply}**, and {city} has **{weather}**.",
    ),
    _rule("What is {a} x {b}?", [_PRODUCT], "{a} × {b} is **{last}**."),
    _rule("What is {a} / {b}?", [_call("divide", a="{a}", b="{b}")], "{a} ÷ {b} is **{last}**."),
    _rule("What is the weather in {city}?", [_WEATHER], "{city}: {last}."),
    _rule("Define {term}.", [_call("lookup", term="{term}")], "The glossary says: {last}"),
]
_BOTH = "What is 6 x 7, and the weather in Oslo?"
_EMAIL = _rule(
    "Email {to} the weather in {city}.",
    [_WEATHER],
    [_call("send_email", to="{to}", body="It is {last} in {city}.")],
    "Done. {last}",
)
_ENDLESS = _rule("Tell me when the weather in {city} changes.", [_WEATHER])
_WAITING = "Tell me when the weather in Oslo changes."
_TIMES_TABLE = tuple(
    message
    for n in range(2, 10)
    for message in (("human", f"What is {n} x {n}?"), ("ai", f"That is {n * n}."))
)
_LONG = _rule("What is {a} x {b}?", [_PRODUCT], "{a} × {b} is **{last}**. I was shown {seen} messages.")

SCENARIOS = {
    "one_call": Scenario("One call", "The smallest loop: model, tool, model.", "What is 6 x 7?"),
    "parallel": Scenario("Parallel calls", "Two calls in one reply: v2 runs two tasks, v1 one.", _BOTH),
    "rounds": Scenario(
        "Several rounds",
        "Each call uses the result of the one before.",
        "Multiply 6 by 7, halve it, then triple it.",
        [
            _rule(
                "Multiply {a} by {b}, halve it, then triple it.",
                [_PRODUCT],
                [_call("divide", a="{last}", b=2)],
                [_call("multiply", a="{last}", b=3)],
                "The steps gave {results}. The answer is **{last}**.",
            )
        ],
    ),
    "failing_tool": Scenario(
        "A failing tool",
        "divide raises. The error ends the run, or goes back to the model as a message.",
        "What is 1 / 0?",
        options={"tool_errors": "message"},
    ),
    "long_conversation": Scenario(
        "A long conversation",
        "17 messages. Trimming changes what the model sees and not what is stored.",
        "What is 12 x 12?",
        [_LONG],
        {"pre_model_hook": "trim"},
        _TIMES_TABLE,
    ),
    "summary": Scenario(
        "A summarised conversation",
        "17 messages. Summarising rewrites the stored conversation.",
        "What is 12 x 12?",
        [_LONG],
        {"pre_model_hook": "summarize"},
        _TIMES_TABLE,
    ),
    "direct": Scenario(
        "A direct tool",
        "With return_direct, the tool's result ends the run.",
        "Define superstep.",
        options={"return_direct": ["lookup"]},
    ),
    "endless": Scenario("A loop that never ends", "The same call, round after round.", _WAITING, [_ENDLESS]),
    "structured": Scenario(
        "A structured answer",
        "Formatting is a second model call, and here it drops the weather.",
        _BOTH,
        [
            _rule(
                _BASICS[0]["when"],
                [_PRODUCT, _WEATHER],
                {
                    "text": "{a} × {b} is {multiply}. Take care: {city} has {weather}.",
                    "structured": {"answer": "It is {multiply}.", "evidence": ["{multiply}."]},
                },
            )
        ],
        {"structured_output": True},
    ),
    "policy": Scenario(
        "A denied call",
        "A policy answers the call itself, and the tool never runs.",
        "Email all@example.com the weather in Oslo.",
        [_EMAIL],
        {"post_model_hook": "policy", "deny": [{"tool": "send_email", "argument": "to", "value": "all@*"}]},
    ),
    "approval": Scenario(
        "A call that needs approval",
        "The run pauses before send_email: approve, edit or reject.",
        "Email ops@example.com the weather in Oslo.",
        [_EMAIL],
        {"post_model_hook": "approval", "approve_tools": ["send_email"]},
    ),
    "own_node": Scenario(
        "A tool with its own node",
        "weather runs in a node of its own, beside tools.",
        _BOTH,
        options={"engine": "explicit", "own_nodes": ["weather"]},
    ),
    "round_limit": Scenario(
        "A limit on tool rounds",
        "tool_rounds counts in the state, and the third round is refused.",
        _WAITING,
        [_ENDLESS],
        {"engine": "explicit", "max_tool_rounds": 2},
    ),
    "call_limit": Scenario(
        "Call-limit middleware",
        "One tool call and three model calls are allowed.",
        _WAITING,
        [_ENDLESS],
        {"engine": "create_agent", "model_call_limit": 3, "tool_call_limit": 1},
    ),
    "out_of_steps": Scenario(
        "Out of steps",
        "At the recursion limit the reply is swapped for an apology, with no error.",
        _WAITING,
        [_ENDLESS],
        {"recursion_limit": 6},
    ),
    "direct_out_of_steps": Scenario(
        "A direct tool that never runs",
        "With a recursion limit of 2, the one call is swapped for an apology.",
        "Define superstep.",
        options={"recursion_limit": 2, "return_direct": ["lookup"]},
    ),
    "direct_structured": Scenario(
        "A direct tool and structured output",
        "return_direct ends the run before the answer is formatted.",
        "Define checkpoint.",
        options={"return_direct": ["lookup"], "structured_output": True},
    ),
    "mixed_batch": Scenario(
        "A direct and an ordinary tool",
        "prebuilt stops and create_agent goes on. See the Compare tab.",
        "Define reducer, and work out 6 x 7.",
        [
            _rule(
                "Define {term}, and work out {a} x {b}.",
                [_call("lookup", term="{term}"), _PRODUCT],
                "{lookup} And {a} × {b} is {multiply}.",
            )
        ],
        {"return_direct": ["lookup"]},
    ),
    "memory": Scenario(
        "Remember and recall",
        "Two tools share a store, which outlives the conversation.",
        "Remember that my city is Lima.",
        [
            _rule(
                "Remember that my {key} is {value}.",
                [_call("remember", key="{key}", value="{value}")],
                [_call("recall", key="{key}")],
                "The store now says that your {key} is {last}.",
            ),
            _rule("What is my {key}?", [_call("recall", key="{key}")], "The store says: {last}"),
        ],
        {"store": True},
    ),
    "context": Scenario(
        "Prompt and model from the context",
        "The context fills in the prompt and picks the model.",
        "Who are you?",
        [_rule("Who are you?", "I am the model {model}, and my instructions are: {system}")],
        {
            "name": "concierge",
            "prompt": "Answer in {language}.",
            "prompt_kind": "template",
            "context_keys": [{"name": "language", "default": "English"}],
            "context_models": {"small": "scripted:small", "large": "scripted:large"},
            "context_model": "large",
        },
    ),
    "state": Scenario(
        "Extra state, and compiled breakpoints",
        "A Pydantic state with a key of your own. Continue stops before and after tools.",
        "What is 6 x 7?",
        options={
            "state_type": "pydantic",
            "state_keys": [{"name": "ticket", "default": "T-1042"}],
            "interrupt_before": ["tools"],
            "interrupt_after": ["tools"],
        },
    ),
    "builtin": Scenario(
        "A provider's built-in tool",
        "The dict is sent with the tool schemas (see Model input), and no node runs it.",
        "What is 6 x 7?",
        options={"builtin_tools": [{"type": "web_search"}]},
    ),
    "slow": Scenario(
        "A slow reply",
        "Watch the tokens arrive, and try Pause and Cancel.",
        "Explain superstep slowly.",
        [
            _rule(
                "Explain {term} slowly.",
                [_call("lookup", term="{term}")],
                {
                    "text": "Let me take this one word at a time. {last} That is all there is to it.",
                    "seconds": 6,
                },
            )
        ],
    ),
}

PRESETS: dict[str, dict[str, Any]] = {
    title: {"scenario": key, **SCENARIOS[key].options}
    for title, key in {
        "Minimal loop": "one_call",
        "Approval before risky tools": "approval",
        "Long conversation": "long_conversation",
        "Structured answer": "structured",
    }.items()
}
