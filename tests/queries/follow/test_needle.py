import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopscope import LoopscopeError
from loopscope.queries.follow.needle import Needle, forms_of, numbers_in


def is_found(wanted, text):
    needle = Needle(wanted)
    found = needle.excerpt(text) is not None
    assert not found or needle.anchor in "\n".join(forms_of(text)).casefold()
    return found


SAME = [
    ("label THE crates", "Label the\n  crates"),
    ("walnut", "No walnuts."),
    ("STRASSE", "Hauptstraße"),
    ("café", "cafe\u0301"),
    ('café "Zoë"\nopens', json.dumps('café "Zoë"\nopens')),
    ("café\nopens", json.dumps(json.dumps("café\nopens"))),
    ("caf\\u00e9\\nopens", "Café opens"),
    ("ok 😀", json.dumps("ok 😀")),
    ("a/b", "a\\/b"),
    ("new", "C:\\new"),
    ("C:\\new\\dir", json.dumps("C:\\new\\dir")),
    ('{"a":1,"b":"x"}', "{'a': 1, 'b': 'x'}"),
    ("was USD 260.3 million.", "was **USD 260.3 million**."),
    ("don't", "don’t"),
    ("1,234.50", "1234.5"),
    ("1234.5", "costs 1,234.50."),
    ("1234567", "1\u202f234\u202f567.00"),
    ("total 1,000 kg", "Total 1000.0kg"),
    ("0.5", "p = .50"),
    (".5", "0.5"),
    ("48.7", "62.4,48.7,131.9"),
    ("131.9", "62.4,48.7,131.9"),
    ("2", "[1,2,3]"),
    ("42", "USD42"),
    ("42", "It is 42."),
    ("1.2.3", "v1.2.3"),
    ("call_9f42c1", "id=call_9f42c1"),
    ("run-9f42c1-50", "run-9f42c1-5037"),
    ("a.*(b", "a.(b"),
]
OTHER = [
    ("48.7", "148.75"),
    ("48.7", "148.7"),
    ("48.7", "48.75"),
    ("48.7", "48.07"),
    ("48.7", "1,048.7"),
    ("48.7", "10.48.7.1"),
    ("48.7", "4817"),
    ("48", "48.7"),
    ("7", "48.7"),
    ("7", "007"),
    ("234", "1,234"),
    ("1", "1,234"),
    ("100", "1000"),
    ("1 2", "12"),
    (".5", "1.5"),
    ("42", "9f42c1"),
    ("-3", "3"),
    ("north-1", "north-12"),
    ("USD 48.7", "USD 48.75"),
    ("a.c", "abc"),
]


def test_other_spellings_are_the_same_text():
    assert [pair for pair in SAME if not is_found(*pair)] == []


def test_a_number_is_not_found_inside_another():
    assert [pair for pair in OTHER if is_found(*pair)] == []


def test_a_match_after_a_false_one_is_found():
    assert Needle("48.7").excerpt("148.75\nthen 48.70 kg\nand more") == "then 48.70 kg"


amounts = st.decimals(0, 10**7, places=2)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(amounts, amounts)
def test_numbers_match_if_they_are_equal(a: Decimal, b: Decimal):
    for other in (a, b, a * 10, a + 100):
        assert is_found(f"{a.normalize():f}", f"({other:,.3f})") == (a == other)


def test_an_excerpt_is_cut_at_words():
    excerpt = Needle("pin").excerpt("hay " * 100 + "PIN" + " straw" * 100)
    assert excerpt.startswith("…hay ") and excerpt.endswith(" straw…") and "hay PIN straw" in excerpt
    assert len(excerpt) < 130


@pytest.mark.parametrize("text", ["", "  \n", '""', "***"])
def test_a_text_with_nothing_in_it_is_refused(text):
    with pytest.raises(LoopscopeError, match="nothing to follow"):
        Needle(text)


def test_the_numbers_of_a_text_leave_out_ids_and_versions():
    assert list(numbers_in("1,200.5 kg in 3 crates, order 9f42c1, v1.2.3")) == ["1,200.5", "3"]
