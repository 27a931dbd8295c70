"""A design's expression must mean what it means in a breakpoint."""

import copy
import os
import random

import pytest
import simpleeval
from langchain_core.messages import AIMessage, HumanMessage

from loopscope import LoopscopeError
from loopscope.designs.graph import templates
from loopscope.designs.graph.expressions import to_python
from loopscope.designs.graph.renames import renamed
from loopscope.runtime.expressions import _worked_out
from loopscope.runtime.parts import state as helpers

STATE = {
    "messages": [
        HumanMessage("Hi there"),
        AIMessage("", tool_calls=[{"name": "f", "args": {"a": 1}, "id": "1"}]),
    ],
    "n": 3,
    "score": 2.5,
    "text": ' It\'s "A" {b} ',
    "flag": False,
    "words": ["b", "a", ""],
    "facts": {"size": 2, "inner": {"size": 5}, "items": 7},
    "rows": [{"size": 1}, {"size": 4}],
    "len": 9,
}
KINDS = {**{key: type(value).__name__ for key, value in STATE.items()}, "messages": "messages"}
# Each form gives a value of its kind, and holds others: N is a number, T a text, L a list and B anything.
FORMS = {
    "N": r"""
        n; score; len; 2; 0; -1; 1.5; facts.size; facts.inner.size; rows[0].size; state.n;
        state['score']; facts['items']; messages[1].tool_calls[0].args.a; <N> + <N>; <N> - <N>;
        <N> * <N>; <N> / <N>; <N> // <N>; <N> % <N>; -<N>; <N> ** 2; len(<L>); len(<T>); abs(<N>);
        round(<N>, 1); int(<N>); max(<N>, <N>); sum(r.size for r in rows); <T>.count(<T>);
        <N> if <B> else <N>; facts.get(<T>, <N>); state.get('n'); n << 2; n & 6;
        sum([<N> for n in [1, 2]]);
    """,
    "T": r"""
        text; 'a'; "it's"; '\\ \n"'; '{}'; messages[0].text; messages[-1].type; messages[0].content;
        <T> + <T>; <T> * 2; <T>.lower(); <T>.strip(); <T>[1:3]; <T>[::-1]; str(<N>);
        f'{n} of {score:.1f} {{x}}'; f"{facts['size']}'s {text:>20}"; <T>.join(words);
        <T>.replace('a', <T>); max(words, key=len); <T> or <T>;
    """,
    "L": r"""
        words; []; [<N>, <N>]; [*words, <T>]; <L> + <L>; <L>[1:]; <T>.split();
        sorted(words, reverse=True); [0] * n; [m.type for m in messages];
        [state for state in <L> if state]; [times * 2 for times in <L>]; list(facts.keys());
        [k for k, v in facts.items()]; [<T> for text in words];
        [a + b for a in words for b in words if a != b];
    """,
    "B": r"""
        flag; None; <N>; <T>; <L>; <N> < <N>; <N> <= <N> < <N>; <T> == <T>; <T> in <T>; <T> not in <L>;
        not <B>; <B> and <B>; <B> or <B>; <B> is None; any(<B> for w in words); all(<L>); bool(<B>);
        <T>.startswith((<T>, 'a')); {<T>: <B>}; {w: <N> for w in words}; (<B>, <B>); <N> in {1, 2};
        messages[-1].tool_calls; 'n' in state; dict(key=<B>);
    """,
}


def random_expression(chance, kind="B", depth=4):
    forms = [form.strip() for form in FORMS[kind].split(";")[:-1] if depth or "<" not in form]
    text = chance.choice(forms)
    for inner in FORMS:
        first, *rest = text.split(f"<{inner}>")
        for after in rest:
            part = random_expression(chance, inner, chance.randrange(depth))
            first += (part if chance.random() < 0.2 else f"({part})") + after
        text = first
    return text


def as_exported(expression):
    return eval(to_python(expression, KINDS).text, {**vars(helpers), "state": copy.deepcopy(STATE)})


def in_a_breakpoint(expression):
    return _worked_out(expression, copy.deepcopy(STATE), simpleeval.__file__, lambda value: value)


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_random_expressions_give_what_the_breakpoints_evaluator_gives():
    chance, count, compared = random.Random(0), 40 * int(os.environ.get("LOOPSCOPE_DESIGNS", "20")), 0
    for expression in (random_expression(chance) for _ in range(count)):
        try:
            expected, _ = in_a_breakpoint(expression), to_python(expression, KINDS)
        except LoopscopeError:  # it fails in a breakpoint, or is refused while it is drawn
            continue
        assert repr(as_exported(expression)) == repr(expected), expression
        compared += 1
    assert compared > count * 0.85


@pytest.mark.parametrize(
    ("expression", "python"),
    [
        ("score < 4 and not flag", 'state["score"] < 4 and not state["flag"]'),
        ("messages[-1].tool_calls", 'state["messages"][-1].tool_calls'),
        ("facts.size", 'state["facts"]["size"]'),
        ("any('a' in w for w in words)", 'any("a" in w for w in state["words"])'),
        ("f'{n} of {score:.1f}'", "f\"{state['n']} of {state['score']:.1f}\""),
        ("(n or flag) and n > 1", '(state["n"] or state["flag"]) and state["n"] > 1'),
    ],
)
def test_an_expression_reads_as_plain_python(expression, python):
    assert to_python(expression, KINDS).text == python


@pytest.mark.parametrize(
    ("expression", "why"),
    [
        ("", "It is blank"),
        ("n =", "not a Python expression"),
        ("n; n", "not a Python expression"),
        ("scor > 1", "no key scor"),
        ("__import__('os')", "The functions are"),
        ("open('notes.txt')", "The functions are"),
        ("text.__class__", "cannot be used"),
        ("rows[0].__class__", "cannot be used"),
        ("text.format(n)", "The methods are"),
        ("messages[0].parse_file('notes.txt')", "The methods are"),
        ("words.append(1)", "The methods are"),
        ("[f() for f in rows]", "The functions are"),
        ("sorted(words, key=rows[0].parse_file)", "Name a function"),
        ("[max(words, key=abs) for abs in rows]", "Name a function"),
        ("messages[0].txt", "A message has no txt"),
        ("lambda: 1", "cannot be used"),
        ("(x := 1)", "cannot be used"),
        ("[1 for ｉｆ in words]", "The name if"),
        ("9 ** 9 ** 9", "at most 100"),
        ("-" * 60 + "1", "nested more than 50"),
        ("[1 for a in words for b in words for c in words for d in words]", "more than 3 loops"),
    ],
)
def test_what_is_outside_the_language_is_refused_with_the_reason(expression, why):
    with pytest.raises(LoopscopeError, match=why):
        to_python(expression, KINDS)


def test_a_text_is_not_repeated_without_measure():
    with pytest.raises(ValueError, match="100,000"):
        as_exported("text * 999999999999")


def test_renaming_a_key_changes_only_what_reads_it():
    before = "n + state.n + state['n'] + facts.n + len('é n') + sum(n for n in [n])"
    after = "total + state.total + state['total'] + facts.n + len('é n') + sum(n for n in [total])"
    assert renamed(before, "n", "total") == after
    assert templates.renamed("{n} {{n}} n {facts.n}", "n", "total") == "{total} {{n}} n {facts.n}"
