"""The source that the page shows for a node."""

import ast

from loopscope.runtime.shapes.code import source_of


def helper():
    pass


def older():
    class Node:
        def __call__(self, state):
            return "older"

    return Node


class Node:
    other = helper

    def __call__(self, state):
        return "newer"


def test_a_class_is_told_from_one_of_the_same_name_without_parsing_its_file(monkeypatch):
    with monkeypatch.context() as patched:
        patched.delattr(ast, "parse")
        inner, outer = source_of(older()), source_of(Node)
    assert inner.text == 'class Node:\n    def __call__(self, state):\n        return "older"'
    assert (outer.text.splitlines()[1], outer.line) == ("    other = helper", 20)
